"""Boxes of a tensor in any layout: cutting them, and moving them in few and bounded transfers."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from mdriver.base.integers import ceil_div
from mdriver.core.tensor import Tensor
from mdriver.host_ref.lib.conversion import convert
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import WINDOW_ELEMENTS, Box, Memory, Window

_LONGEST_TRANSFER = 4 * WINDOW_ELEMENTS
_WIDEST_GAP = WINDOW_ELEMENTS // 16  # reading so many unwanted elements is cheaper than another transfer
_TRANSFER_NS, _BYTE_NS = 10_000, 0.15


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
    start, order = _start(tensor, box), tensor.memory_order
    _fill(memory, tensor.name, values.transpose(order), start, [tensor.strides[axis] for axis in order])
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


def _span(lengths: Sequence[int], strides: Sequence[int]) -> tuple[int, int]:
    """For axes in memory order: the length of a run that is read whole, gaps and all, and the number of runs."""
    run, runs = 1, 1
    for length, stride in zip(reversed(lengths), reversed(strides), strict=True):
        if runs == 1 and stride - run <= _WIDEST_GAP:
            run += (length - 1) * stride
        else:
            runs *= length
    return run, runs


def _fill(memory: Memory, name: str, values: Array, start: int, strides: Sequence[int]) -> None:
    pitch, (inner, runs) = strides[0], _span(values.shape[1:], strides[1:])
    if runs > 1 or inner > _LONGEST_TRANSFER:
        for index, part in enumerate(values):
            _fill(memory, name, part, start + index * pitch, strides[1:])
        return
    joined = pitch - inner <= _WIDEST_GAP
    step = max(1, _LONGEST_TRANSFER // (pitch if joined else inner))
    for first in range(0, len(values), step):
        part = values[first : first + step]
        shape = (1, (len(part) - 1) * pitch + inner) if joined else (len(part), inner)
        read = memory.read(name, Window(start + first * pitch, shape, pitch))
        steps = [read.itemsize * stride for stride in (pitch if joined else inner, *strides[1:])]
        convert(as_strided(read.view(f"u{read.itemsize}"), part.shape, steps).view(read.dtype), part)


def reading_ns(tensor: Tensor, shape: Sequence[int]) -> float:
    """Roughly what it takes to read a box of this shape into float64."""
    lengths = [ceil_div(length, tensor.vector) if axis == 1 else length for axis, length in enumerate(shape)]
    order, strides = tensor.memory_order, tensor.strides
    run, runs = _span([lengths[axis] for axis in order], [strides[axis] for axis in order])
    return runs * (_TRANSFER_NS + run * tensor.dtype.size * _BYTE_NS) + 2 * math.prod(shape)


def offsets_in(tensor: Tensor, box: Box) -> Array:
    """Of each of the box's elements."""
    indices = np.ix_(*(np.arange(along.start, along.stop) for along in box.ranges))
    vectors = (index // tensor.vector if axis == 1 else index for axis, index in enumerate(indices))
    in_vector: Array = indices[1] % tensor.vector
    return sum((index * stride for index, stride in zip(vectors, tensor.strides, strict=True)), start=in_vector)
