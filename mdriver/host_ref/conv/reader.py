"""Reads boxes of a convolution's operands as its matrices want them."""

from collections.abc import Callable, Sequence

import numpy as np

from mdriver.core.tensor import Tensor
from mdriver.host_ref.conv.forms import Reader
from mdriver.host_ref.lib.boxes import read_box
from mdriver.host_ref.lib.data import Array, rounded
from mdriver.host_ref.lib.reference import Box, Memory
from mdriver.ops.conv.problem import Conv

Transform = Callable[[Tensor, Array], Array]  # of the elements that lie inside a tensor


def reader(problem: Conv, memory: Memory, number_type: type = np.float64, transform: Transform | None = None) -> Reader:
    def one(tensor: Tensor, box: Box) -> Array:
        # Channels lead in all but the filter.
        first, second, *others = box.shape
        flip = tensor.name != "w"
        inside = [range(max(0, r.start), min(n, r.stop)) for r, n in zip(box.ranges, tensor.shape, strict=True)]
        allocate = np.empty if tuple(inside) == box.ranges else np.zeros
        values: Array = allocate((second, first, *others) if flip else box.shape, number_type).swapaxes(0, flip)
        if all(inside):
            cut = tuple(slice(i.start - r.start, i.stop - r.start) for i, r in zip(inside, box.ranges, strict=True))
            real = read_box(memory, tensor, Box(tuple(inside)), values[cut])
            if (cast := problem.arithmetic_type(tensor)) != tensor.dtype:
                real[...] = rounded(real, cast)
            if transform:
                real[...] = transform(tensor, real)
        return values

    def read(tensor: Tensor, boxes: Sequence[tuple[int, Box]]) -> Array:
        (sign, box), *others = boxes
        total = one(tensor, box) if sign > 0 else -one(tensor, box)
        for sign, box in others:
            (np.add if sign > 0 else np.subtract)(total, one(tensor, box), out=total)
        return total

    return read
