"""A ReLU with learnt slopes."""

from collections.abc import Iterator
from functools import partial

from mdriver.capture.calls import Tensor, joined


def _prelu(direction: int, x: Tensor, slopes: Tensor) -> Iterator[str]:
    yield f"{x.base_arg('prelu')} -D {joined(x.shape)} -P {slopes.elements} -F {direction}"


OPERATORS = {"_prelu_kernel": partial(_prelu, 1), "_prelu_kernel_backward": lambda dy, x, slopes: _prelu(2, x, slopes)}
