"""The main loops of tiled matrix products, which conv and gemm share. docs/matrix.md describes them."""
