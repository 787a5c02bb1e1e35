"""Convolution on the matrix units. docs/kernels.md has the design."""
