"""Boxes of a tensor in any layout: cutting them, and moving them in few and bounded transfers."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mdriver.base.integers import ceil_div
from mdriver.core.tensor import Tensor
from mdriver.host_ref.lib.conversion import convert
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import WINDOW_ELEMENTS, Box, Memory, Window

_LONGEST_TRANSFER = 16 * WINDOW_ELEMENTS
_TRANSFER_NS, _RUN_NS, _BYTE_NS = 40_000, 5, 0.2  # from a GPU, with the Python around it


def cut(box: Box, order: Sequence[int], most: int) -> Iterator[Box]:
    """Into boxes of at most so many elements, which keep the last axes of `order` whole."""
    steps = {}
    for axis in reversed(order):
        steps[axis] = max(1, min(most, box.shape[axis]))
        most //= box.shape[axis]
    for corner in itertools.product(*(range(0, box.shape[axis], steps[axis]) for axis in order)):
        starts = dict(zip(order, corner, strict=True))
        yield Box(tuple(along[starts[axis] :][: steps[axis]] for axis, along in enumerate(box.ranges)))


def write_run(memory: Memory, tensor: Tensor, box: Box, values: Array) -> None:
    """For a box that is one run in memory, as are those that a dense tensor is `cut` into in its own order."""
    memory.write(tensor.name, Window(_start(tensor, box), (1, values.size)), values.transpose(tensor.memory_order))


def _start(tensor: Tensor, box: Box) -> int:
    return sum(along.start * stride for along, stride in zip(box.ranges, tensor.strides, strict=True))


def read_box(memory: Memory, tensor: Tensor, box: Box, values: Array) -> Array:
    """Fills and returns `values`, which have the box's shape, and any type and strides."""
    if tensor.vector > 1:
        return _read_vectors(memory, tensor, box, values)
    order, strides = tensor.memory_order, tensor.strides
    _fill(memory, tensor, values.transpose(order), _start(tensor, box), tuple(strides[axis] for axis in order))
    return values


def _read_vectors(memory: Memory, tensor: Tensor, box: Box, values: Array) -> Array:
    """Through the tensor that has the channels of a vector as an axis of their own."""
    (first, channels, *others), length = box.ranges, tensor.vector
    vectors = range(channels.start // length, ceil_div(channels.stop, length))
    shape = (tensor.shape[0], tensor.shape[1] // length, *tensor.shape[2:], length)
    split = Tensor(tensor.name, tensor.role, tensor.dtype, shape, order=(*tensor.memory_order, len(tensor.shape)))
    wider = Box((first, vectors, *others, range(length)))
    whole = np.empty((len(first), len(vectors), length, *map(len, others)), values.dtype)
    read_box(memory, split, wider, np.moveaxis(whole, 2, -1))
    values[...] = whole.reshape(len(first), -1, *whole.shape[3:])[:, channels.start % length :][:, : len(channels)]
    return values


class _Reading(NamedTuple):
    """How a box is read: one window, gaps and all, for each index along the axes `looped`."""

    time_ns: float
    looped: tuple[int, ...]
    shape: tuple[int, int]  # of a window
    pitch: int
    steps: tuple[int, ...]  # within a window, along each of the other axes


@functools.lru_cache(maxsize=1024)
def _cheapest(lengths: tuple[int, ...], strides: tuple[int, ...], size: int) -> _Reading:
    """For axes in memory order. The last few make up a run, and some adjacent ones before those number the runs."""
    axes = range(len(lengths))

    def span(among: range) -> int:
        return sum((lengths[axis] - 1) * strides[axis] for axis in among)

    def reading(across: range, along: range) -> _Reading:
        pitch = math.gcd(*(strides[axis] for axis in across if lengths[axis] > 1))
        runs, run = 1 + span(across) // (pitch or 1), 1 + span(along)
        looped = tuple(axis for axis in axes if axis not in across and axis not in along)
        steps = (*(strides[axis] // (pitch or 1) * run for axis in across), *(strides[axis] for axis in along))
        window_ns = _TRANSFER_NS * ceil_div(runs * run, _LONGEST_TRANSFER) + runs * (_RUN_NS + run * size * _BYTE_NS)
        return _Reading(math.prod(lengths[axis] for axis in looped) * window_ns, looped, (runs, run), pitch, steps)

    cuts = [*(axis for axis in axes if lengths[axis] > 1), len(lengths)]
    ends = [(0, 0, cuts[0]), *(end for end in itertools.combinations_with_replacement(cuts, 3) if end[0] < end[1])]
    readings = (reading(axes[first:stop], axes[inner:]) for first, stop, inner in ends)
    return min(one for one in readings if one.shape[0] == 1 or one.pitch >= one.shape[1])


def _fill(memory: Memory, tensor: Tensor, values: Array, start: int, strides: tuple[int, ...]) -> None:
    _, looped, shape, pitch, steps = _cheapest(values.shape, strides, tensor.dtype.size)
    others = [axis for axis in range(values.ndim) if axis not in looped]
    if math.prod(shape) > _LONGEST_TRANSFER:
        axis = next(axis for axis in others if values.shape[axis] > 1)
        step = max(1, values.shape[axis] * _LONGEST_TRANSFER // math.prod(shape))
        for first in range(0, values.shape[axis], step):
            part = values[(slice(None),) * axis + (slice(first, first + step),)]
            _fill(memory, tensor, part, start + first * strides[axis], strides)
        return
    parts = values.transpose(*looped, *others)[..., None]  # a part stays an array even if it is one element
    for index in itertools.product(*(range(values.shape[axis]) for axis in looped)):
        offset = sum(at * strides[axis] for at, axis in zip(index, looped, strict=True))
        read, part = memory.read(tensor.name, Window(start + offset, shape, pitch)), parts[index]
        byte_steps = [step * read.itemsize for step in (*steps, 1)]
        convert(np.ndarray(part.shape, read.dtype, read.view(np.uint8), 0, byte_steps), part)


def reading_ns(tensor: Tensor, shape: Sequence[int]) -> float:
    """Roughly what it takes to read a box of this shape into float64."""
    lengths = [ceil_div(length, tensor.vector) if axis == 1 else length for axis, length in enumerate(shape)]
    order, strides = tensor.memory_order, tensor.strides
    in_order = tuple(lengths[axis] for axis in order), tuple(strides[axis] for axis in order)
    return _cheapest(*in_order, tensor.dtype.size).time_ns + 2 * math.prod(shape)


def offsets_in(tensor: Tensor, box: Box) -> Array:
    """Of each of the box's elements."""
    indices = np.ix_(*(np.arange(along.start, along.stop) for along in box.ranges))
    vectors = (index // tensor.vector if axis == 1 else index for axis, index in enumerate(indices))
    in_vector: Array = indices[1] % tensor.vector if tensor.vector > 1 else np.zeros((), int)
    return sum((index * stride for index, stride in zip(vectors, tensor.strides, strict=True)), start=in_vector)
