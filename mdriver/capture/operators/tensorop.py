"""Arithmetic on two tensors of one shape and type, such as a residual sum."""

from collections.abc import Iterator

from mdriver.capture.calls import Inexpressible, Tensor, nchw_flags


def _binary(operation: int, a: Tensor, b: object, factor: float = 1) -> Iterator[str]:
    if not (isinstance(b, Tensor) and a.shape == b.shape):
        raise Inexpressible("broadcasting")
    if a.dtype != b.dtype:
        raise Inexpressible("two types")
    yield f"{a.base_arg('tensorop')} {nchw_flags(a.shape)} -o {operation} -B {factor}"


OPERATORS = {
    "add": lambda a, b, alpha, *_: _binary(2, a, b, alpha),
    "sub": lambda a, b, alpha, *_: _binary(2, a, b, -alpha),
    "mul": lambda a, b, *_: _binary(3, a, b),
    "minimum": lambda a, b, *_: _binary(4, a, b),
    "maximum": lambda a, b, *_: _binary(5, a, b),
}
