"""Reductions, with their axes as they lie in memory."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from mdriver.capture.calls import Inexpressible, Tensor, joined


def _reduction(operation: int, x: Tensor, axes: object = None, *_: Any) -> Iterator[str]:
    """The form for all axes has a type in place of them."""
    order = x.memory_order
    wanted = {axis % len(order) for axis in axes} if isinstance(axes, list) and axes else order
    if math.prod(x.shape[axis] for axis in wanted) > 1:
        lengths, places = [x.shape[axis] for axis in order], sorted(map(order.index, wanted))
        yield f"{x.base_arg('reduce')} -D {joined(lengths, ',')} -R {joined(places, ',')} -O {operation}"


def _extreme(operation: int, x: Tensor, axis: object = None, *_: Any) -> Iterator[str]:
    if not isinstance(axis, int):
        raise Inexpressible("no axis")
    shape = [x.shape[one] for one in x.memory_order]
    place = x.memory_order.index(axis % len(shape))
    yield f"{x.base_arg('reduceextreme')} --input {joined(shape)} -R {place} -O {operation}"


OPERATORS = {
    **{name: partial(_reduction, operation) for name, operation in (("sum", 0), ("amin", 2), ("amax", 3), ("mean", 5))},
    **{name: partial(_extreme, operation) for operation, name in enumerate(("argmin", "argmax", "min", "max"), 1)},
}
