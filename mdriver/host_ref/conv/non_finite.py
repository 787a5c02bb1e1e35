"""The results of a convolution about which an operand's NaNs and infinities leave a choice."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from mdriver.core.tensor import Tensor
from mdriver.host_ref.lib.boxes import cut, read_box
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import WINDOW_ELEMENTS, Box, Memory
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.conv.problem import Canonical

Planes = tuple[Array, Array, Array]  # their indices along the first two axes, and how many non-finite values each has


class Lines(NamedTuple):
    """For some indices along an axis of the result, how many of an operand's non-finite values may meet it."""

    axis: int
    indices: Array
    counts: Array

    def within(self, box: Box) -> Array:
        """To be broadcast against it."""
        along = box.ranges[self.axis]
        inside = slice(*np.searchsorted(self.indices, (along.start, along.stop)))
        counts = np.bincount(self.indices[inside] - along.start, self.counts[inside], len(along))
        return counts.reshape([-1 if at == self.axis else 1 for at in range(len(box.ranges))])


def planted_in(tensor: Tensor, planted: Mapping[int, float]) -> Iterable[Planes]:
    first, second, *_ = np.unravel_index(np.array([*planted], np.int64), tensor.shape)
    return [(first, second, np.ones(len(planted)))]


def found_in(tensor: Tensor, memory: Memory, workers: Workers) -> Iterable[Planes]:
    def of_box(box: Box) -> Planes:
        values = read_box(memory, tensor, box, np.empty(box.shape, np.float32))
        counts = (~np.isfinite(values)).sum(tuple(range(2, values.ndim)))
        first, second = np.nonzero(counts)
        return first + box.ranges[0].start, second + box.ranges[1].start, counts[first, second]

    return workers.map(of_box, cut(Box(tuple(map(range, tensor.shape))), tensor.memory_order, 4 * WINDOW_ELEMENTS))


def lines_of(conv: Canonical, operand: int, parts: Iterable[Planes]) -> Lines:
    axis = operand if conv.direction != "wrw" else 1 - operand
    indices: Array = np.zeros(0, np.int64)
    counts: Array = np.zeros(0)
    for first, second, count in parts:
        if conv.direction == "wrw":
            line = second if operand else second % conv.inputs
        else:
            line = first // conv.outputs * conv.inputs + second if operand and conv.direction == "bwd" else first
        indices, numbers = np.unique(np.concatenate([indices, line]), return_inverse=True)
        counts = np.bincount(numbers, np.concatenate([counts, count]))
    return Lines(axis, indices, counts)
