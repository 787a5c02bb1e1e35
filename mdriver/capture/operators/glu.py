"""The gated linear unit."""

from collections.abc import Iterator
from functools import partial

from mdriver.capture.calls import Tensor, joined


def _glu(direction: int, x: Tensor, axis: int) -> Iterator[str]:
    yield f"{x.base_arg('glu')} -D {joined(x.shape)} -R {axis % len(x.shape)} -F {direction}"


OPERATORS = {"glu": partial(_glu, 1), "glu_backward": lambda dy, x, axis: _glu(2, x, axis)}
