"""The main loops of tiled matrix products. docs/kernels.md describes them."""
