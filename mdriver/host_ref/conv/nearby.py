"""The sizes of operands as Winograd's rounding sees them: an element's error grows with its neighbours in a patch."""

from collections.abc import Sequence

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.core.tensor import FP32, Tensor
from mdriver.host_ref.conv.forms import Reader
from mdriver.host_ref.lib.bounds import LARGEST_FOR_FP32, ULP
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import Box

_SMALLEST = FP32.smallest_normal / ULP  # rounding a value of this size costs what underflow can cost a smaller one


def sizes_nearby(read: Reader, sliding: Tensor, reach: Sequence[int]) -> Reader:
    """Each element of the sliding operand, and of its padding, counts as the largest within reach of it."""

    def sizes(tensor: Tensor, boxes: Sequence[tuple[int, Box]]) -> Array:
        ((_, box),) = boxes
        reaches = (0, 0, *reach) if tensor == sliding else (0,) * len(tensor.shape)
        wider = tuple(map(_widened, box.ranges, reaches, tensor.shape))
        values = np.maximum(np.abs(read(tensor, [(1, Box(wider))])), _SMALLEST)
        if (largest := values.max()) > LARGEST_FOR_FP32:
            raise UsageError(f"{tensor.name} reaches {largest:.3g} here, too large for Winograd's transforms in fp32")
        for axis, distance in enumerate(reaches):
            _spread(values.swapaxes(0, axis), distance)
        return values[tuple(slice(r.start - w.start, r.stop - w.start) for r, w in zip(box.ranges, wider, strict=True))]

    return sizes


def _widened(along: range, by: int, length: int) -> range:
    """No further into the padding than it is already."""
    return range(min(along.start, max(0, along.start - by)), max(along.stop, min(length, along.stop + by)))


def _spread(values: Array, distance: int) -> None:
    """Along the first axis, in place."""
    for _ in range(distance):
        pairs = np.maximum(values[:-1], values[1:])
        values[1:] = pairs
        np.maximum(values[:-1], pairs, out=values[:-1])
