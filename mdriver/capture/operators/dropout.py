"""Dropout, which does nothing outside training."""

from collections.abc import Iterator
from functools import partial

from mdriver.capture.calls import Tensor, joined, with_rank


def _dropout(direction: int, x: Tensor, probability: float, training: bool | None) -> Iterator[str]:
    if probability and training is not False:
        shape = with_rank(x.shape, min(len(x.shape), 5))
        yield f"{x.base_arg('dropout')} -d {joined(shape, ',')} -p {probability} -F {direction}"


OPERATORS = {
    **dict.fromkeys(("dropout", "native_dropout"), partial(_dropout, 1)),
    "dropout_backward": partial(_dropout, 2),
    "native_dropout_backward": lambda dy, mask, scale: _dropout(2, dy, round(1 - 1 / scale, 6), True),
}
