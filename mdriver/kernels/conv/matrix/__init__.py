"""Convolution on the matrix units. docs/matrix.md has the design."""
