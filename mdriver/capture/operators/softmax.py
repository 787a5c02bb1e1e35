"""Softmax and log-softmax. The axes before and behind theirs become one each."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from mdriver.capture.calls import Tensor, nchw_flags


def _softmax(algorithm: int, direction: int, x: Tensor, axis: int, *_: Any) -> Iterator[str]:
    axis %= len(x.shape)
    shape = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
    yield f"{x.base_arg('softmax')} {nchw_flags(shape)} -m 1 -a {algorithm} -F {direction}"


OPERATORS = {
    "_softmax": partial(_softmax, 1, 1),
    "_safe_softmax": partial(_softmax, 1, 1),
    "_log_softmax": partial(_softmax, 2, 1),
    "_softmax_backward_data": lambda dy, y, axis, *_: _softmax(1, 2, y, axis),
    "_log_softmax_backward_data": lambda dy, y, axis, *_: _softmax(2, 2, y, axis),
}
