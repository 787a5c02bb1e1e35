"""Local response norm, across channels."""

from collections.abc import Iterator
from functools import partial

from mdriver.capture.calls import Tensor, nchw_flags


def _lrn(direction: int, x: Tensor, size: int, alpha: float, beta: float, k: float) -> Iterator[str]:
    yield f"{x.base_arg('lrn')} {nchw_flags(x.shape)} -m cross -N {size} -A {alpha} -B {beta} -K {k} -F {direction}"


OPERATORS = {"local_response_norm": partial(_lrn, 1), "local_response_norm_backward": partial(_lrn, 2)}
