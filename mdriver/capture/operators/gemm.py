"""Matrix products, in which linear layers and matmul end."""

import math
from collections.abc import Iterator
from typing import Any

from mdriver.capture.calls import Tensor


def _product(a: Tensor, b: Tensor, alpha: float = 1, beta: float = 0) -> Iterator[str]:
    *batch, m, k = a.shape
    sizes = f"-b {math.prod(batch)} -m {m} -n {b.shape[-1]} -k {k}"
    yield f"{a.base_arg('gemm')} {sizes} -u {_is_transposed(a):d} -v {_is_transposed(b):d} -A {alpha} -B {beta}"


def _with_addend(c: Tensor, a: Tensor, b: Tensor, beta: float, alpha: float, *_: Any) -> Iterator[str]:
    """A bias is left out, as libraries add it without reading a whole matrix."""
    return _product(a, b, alpha, beta if c.shape == (*a.shape[:-1], b.shape[-1]) else 0)


def _is_transposed(matrix: Tensor) -> bool:
    return matrix.strides[-2] == 1 and matrix.strides[-1] > 1


OPERATORS = {
    **dict.fromkeys(("mm", "bmm"), lambda a, b, *_: _product(a, b)),
    **dict.fromkeys(("addmm", "baddbmm"), _with_addend),
    "mv": lambda a, x, *_: _product(a, Tensor(x.dtype, (*x.shape, 1), (1, 1))),
}
