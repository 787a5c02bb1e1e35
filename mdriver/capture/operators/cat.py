"""Concatenation, with the axes as they lie in memory."""

from collections.abc import Iterator, Sequence
from typing import Any

from mdriver.capture.calls import Inexpressible, Tensor, joined

_MOST_INPUTS = 8


def _cat(tensors: Sequence[Tensor], axis: int, *_: Any) -> Iterator[str]:
    parts = [tensor for tensor in tensors if tensor.elements]
    if not 1 < len(parts) <= _MOST_INPUTS:
        raise Inexpressible("its number of inputs")
    order = parts[0].memory_order if all(part.is_channels_last for part in parts) else list(range(len(parts[0].shape)))
    inputs = (f"--input{number} {joined([part.shape[one] for one in order])}" for number, part in enumerate(parts, 1))
    yield f"{parts[0].base_arg('cat')} {' '.join(inputs)} -d {order.index(axis % len(order))}"


OPERATORS = {"cat": _cat}
