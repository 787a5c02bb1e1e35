"""The mathematics of each pass on one tile: im2col, and a matrix product for BLAS."""

import copy
import itertools
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from mdriver.base.integers import ceil_div
from mdriver.core.tensor import Tensor
from mdriver.host_ref.lib.boxes import reading_ns
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import Box
from mdriver.ops.conv.problem import Axis, Conv

# Gives the signed sum of boxes of an operand, with zeros for what lies outside it.
Reader = Callable[[Tensor, Sequence[tuple[int, Box]]], Array]
_FLOP_NS = 0.03
_in_blas = threading.Semaphore(64)  # OpenBLAS has buffers for a limited number of callers


class Tile(NamedTuple):
    """Channels count within a group, and are whole if there are several groups."""

    images: range
    groups: range
    outputs: range
    inputs: range
    along: tuple[range, ...]  # for each spatial axis its pixels, and then for each its taps

    @staticmethod
    def of(ranges: Sequence[range]) -> "Tile":
        return Tile(ranges[0], ranges[1], ranges[2], ranges[3], tuple(ranges[4:]))

    @property
    def ranges(self) -> tuple[range, ...]:
        return *self[:4], *self.along

    @property
    def pixels(self) -> tuple[range, ...]:
        return self.along[: len(self.along) // 2]

    @property
    def taps(self) -> tuple[range, ...]:
        return self.along[len(self.along) // 2 :]

    def channels(self, within: range, per_group: int) -> range:
        return range(self.groups[0] * per_group + within.start, self.groups[-1] * per_group + within.stop)


IMAGES, GROUPS, OUTPUTS, INPUTS, PIXELS = range(5)  # places among a tile's ranges
Members = Sequence[tuple[int, Tile]]  # alike tiles, each with a sign


class Form(ABC):
    """A result's tile is the sum of `product` over the tiles that differ from it in the ranges `summed`."""

    lengths: tuple[int, ...]  # of the whole, as a tile's ranges
    summed: tuple[int, ...]
    folded: tuple[int, ...]  # results that differ only in these ranges are the same linear map of different data

    @abstractmethod
    def result_box(self, tile: Tile) -> Box: ...

    @abstractmethod
    def product(self, members: Members, read: Reader) -> Array:
        """Of the members' signed sum, in the shape of a result's box."""

    @abstractmethod
    def operand_boxes(self, tile: Tile) -> list[tuple[Tensor, Box]]: ...

    def through_padding(self) -> "Form":
        """The same, for a reader that may give something other than zeros in the padding."""
        return self

    def unfolded(self, tile: Tile) -> tuple[int, ...]:
        """The shape of the im2col matrix."""
        return (1,)

    def time_ns(self, tile: Tile) -> float:
        """Roughly, on one core."""
        reading = sum(reading_ns(tensor, box.shape) for tensor, box in self.operand_boxes(tile))
        # Three taps cut into two and one take two tiles, not one and a half, and each reads much the same.
        cuts = [whole / len(taps) for whole, taps in zip(self.lengths[-len(tile.taps) :], tile.taps, strict=True)]
        uneven = math.prod(math.ceil(cut) / cut for cut in cuts)
        return uneven * (200_000 + reading + 2 * math.prod(self.result_box(tile).shape))

    def kin(self, tile: Tile) -> Hashable:
        """Equal for tiles that are alike."""
        return tuple(len(along) if at in self.folded else along for at, along in enumerate(tile.ranges))


class _Convolution(Form):
    def __init__(self, problem: Conv) -> None:
        self._conv = conv = problem.plain
        pixels = (conv.x if conv.direction == "bwd" else conv.y).shape[2:]
        self.lengths = (problem.batch, conv.groups, conv.outputs, conv.inputs, *pixels, *conv.w.shape[2:])
        self._pixels, self._taps = (tuple(range(PIXELS + at, PIXELS + at + len(pixels))) for at in (0, len(pixels)))

    def _x_box(self, tile: Tile, pixels: Sequence[range]) -> Box:
        return Box((tile.images, tile.channels(tile.inputs, self._conv.inputs), *pixels))

    def _y_box(self, tile: Tile, pixels: Sequence[range]) -> Box:
        return Box((tile.images, tile.channels(tile.outputs, self._conv.outputs), *pixels))

    def _w_box(self, tile: Tile) -> Box:
        return Box((tile.channels(tile.outputs, self._conv.outputs), tile.inputs, *tile.taps))

    def _patch(self, tile: Tile) -> Box:
        """What the tile's pixels of y read of x."""
        reads = (
            range(_input(axis, pixels[0], taps[0]), _input(axis, pixels[-1], taps[-1]) + 1)
            for axis, pixels, taps in zip(self._conv.axes, tile.pixels, tile.taps, strict=True)
        )
        return self._x_box(tile, tuple(reads))

    def _columns(self, members: Members, read: Reader) -> Array:
        """im2col: [group][channel and tap][image and pixel]."""
        tile, axes = members[0][1], self._conv.axes
        patch = read(self._conv.x, [(sign, self._patch(member)) for sign, member in members])
        image, channel, *along = patch.strides
        tap_steps = (step * axis.dilation for step, axis in zip(along, axes, strict=True))
        pixel_steps = (step * axis.stride for step, axis in zip(along, axes, strict=True))
        view = as_strided(patch, self.unfolded(tile), (channel, *tap_steps, image, *pixel_steps))
        return np.ascontiguousarray(view).reshape(len(tile.groups), -1, len(tile.images) * _count(tile.pixels))

    def _filters(self, tile: Tile, read: Reader) -> Array:
        """[group][channel of y][channel of x and tap]."""
        return read(self._conv.w, [(1, self._w_box(tile))]).reshape(len(tile.groups), len(tile.outputs), -1)

    def _gradients(self, tile: Tile, boxes: Sequence[tuple[int, Box]], read: Reader) -> Array:
        """[group][channel of y][image and pixel]."""
        return read(self._conv.y, boxes).swapaxes(0, 1).reshape(len(tile.groups), len(tile.outputs), -1)

    def _output_pixels(self, tile: Tile) -> Sequence[range]:
        return tile.pixels

    def unfolded(self, tile: Tile) -> tuple[int, ...]:
        pixels = self._output_pixels(tile)
        return len(tile.groups) * len(tile.inputs), *map(len, tile.taps), len(tile.images), *map(len, pixels)

    def time_ns(self, tile: Tile) -> float:
        shape = self.unfolded(tile)
        return super().time_ns(tile) + math.prod(shape) * (1 + 8 / shape[-1] + 2 * len(tile.outputs) * _FLOP_NS)


class Forward(_Convolution):
    def __init__(self, problem: Conv) -> None:
        super().__init__(problem)
        self.summed, self.folded = (INPUTS, *self._taps), (IMAGES, *self._pixels)

    def result_box(self, tile: Tile) -> Box:
        return self._y_box(tile, tile.pixels)

    def operand_boxes(self, tile: Tile) -> list[tuple[Tensor, Box]]:
        return [(self._conv.x, self._patch(tile)), (self._conv.w, self._w_box(tile))]

    def product(self, members: Members, read: Reader) -> Array:
        tile = members[0][1]
        y = _multiply(self._filters(tile, read), self._columns(members, read))
        return y.reshape(-1, len(tile.images), *map(len, tile.pixels)).swapaxes(0, 1)


class WeightGradient(_Convolution):
    def __init__(self, problem: Conv) -> None:
        super().__init__(problem)
        self.summed, self.folded = (IMAGES, *self._pixels), (INPUTS,)

    def result_box(self, tile: Tile) -> Box:
        return self._w_box(tile)

    def operand_boxes(self, tile: Tile) -> list[tuple[Tensor, Box]]:
        return [(self._conv.x, self._patch(tile)), (self._conv.y, self._y_box(tile, tile.pixels))]

    def product(self, members: Members, read: Reader) -> Array:
        tile = members[0][1]
        dy = self._gradients(tile, [(1, self._y_box(tile, tile.pixels))], read)
        return _multiply(dy, self._columns(members, read).swapaxes(1, 2)).reshape(self._w_box(tile).shape)


class DataGradient(_Convolution):
    """The product gives the im2col matrix, which is then folded back into dx. A tile's pixels are those of dx."""

    def __init__(self, problem: Conv) -> None:
        super().__init__(problem)
        self._margins = [0 for _ in problem.axes]  # of the padding around dy, what takes part
        self.summed, self.folded = (OUTPUTS, *self._taps), (IMAGES, *self._pixels)

    def result_box(self, tile: Tile) -> Box:
        return self._x_box(tile, tile.pixels)

    def operand_boxes(self, tile: Tile) -> list[tuple[Tensor, Box]]:
        return [(self._conv.y, self._y_box(tile, self._output_pixels(tile))), (self._conv.w, self._w_box(tile))]

    def through_padding(self) -> Form:
        twin = copy.copy(self)
        twin._margins = [axis.reach - 1 for axis in self._conv.axes]
        return twin

    def _output_pixels(self, tile: Tile) -> Sequence[range]:
        """As many as can reach a tile of this size, wherever it lies."""
        return [
            range(min(axis.output + 2 * margin, ceil_div(len(pixels) + (len(taps) - 1) * axis.dilation, axis.stride)))
            for axis, margin, pixels, taps in zip(self._conv.axes, self._margins, tile.pixels, tile.taps, strict=True)
        ]

    def time_ns(self, tile: Tile) -> float:
        return super().time_ns(tile) + 3000 * _count(tile.taps)

    def kin(self, tile: Tile) -> Hashable:
        phases = (pixels.start % axis.stride for axis, pixels in zip(self._conv.axes, tile.pixels, strict=True))
        return super().kin(tile), *phases

    def product(self, members: Members, read: Reader) -> Array:
        tile, axes = members[0][1], self._conv.axes
        channels, images = len(tile.groups) * len(tile.inputs), len(tile.images)
        # For each member, how many pixels of dy it lies beyond the first.
        shifts = [
            [(own.start - first.start) // a.stride for a, own, first in zip(axes, m.pixels, tile.pixels, strict=True)]
            for _, m in members
        ]
        outputs = list(map(_outputs_reaching, axes, self._margins, tile.pixels, tile.taps, zip(*shifts, strict=True)))
        if not all(outputs):
            outputs = [range(-1, 0)] * len(axes)  # any that holds only zeros will do
            members, shifts = members[:1], shifts[:1]
        moved = ([range(o.start + by, o.stop + by) for o, by in zip(outputs, shift, strict=True)] for shift in shifts)
        boxes = [(sign, self._y_box(member, pixels)) for (sign, member), pixels in zip(members, moved, strict=True)]
        columns = _multiply(self._filters(tile, read).swapaxes(1, 2), self._gradients(tile, boxes, read))
        columns = columns.reshape(channels, *map(len, tile.taps), images, *map(len, outputs))

        shape = channels, images, *map(len, tile.pixels)
        if all((axis.filter, axis.stride, axis.pad) == (1, 1, 0) for axis in axes):
            return columns.reshape(shape).swapaxes(0, 1)
        dx = np.zeros(shape, columns.dtype)
        for landings in itertools.product(*map(_landings, axes, tile.pixels, tile.taps, outputs)):
            taps, sources, targets = zip(*landings, strict=True)
            dx[(..., *targets)] += columns[(slice(None), *taps, slice(None), *sources)]
        return dx.swapaxes(0, 1)


class _Bias(Form):
    def __init__(self, problem: Conv) -> None:
        self._y, *self._others = problem.operands
        images, channels, *pixels = self._y.shape
        self.lengths = (images, 1, channels, 1, *pixels, *(1 for _ in pixels))
        self._images_and_pixels = (IMAGES, *range(PIXELS, PIXELS + len(pixels)))
        self.folded = ()

    def _y_box(self, tile: Tile) -> Box:
        return Box((tile.images, tile.outputs, *tile.pixels))

    def _b_box(self, tile: Tile) -> Box:
        return Box((range(1), tile.outputs, *tile.taps))

    def operand_boxes(self, tile: Tile) -> list[tuple[Tensor, Box]]:
        return [(self._y, self._y_box(tile)), *((b, self._b_box(tile)) for b in self._others)]


class Bias(_Bias):
    summed = ()

    def result_box(self, tile: Tile) -> Box:
        return self._y_box(tile)

    def product(self, members: Members, read: Reader) -> Array:
        y, b = (read(tensor, [(1, box)]) for tensor, box in self.operand_boxes(members[0][1]))
        y += b
        return y


class BiasGradient(_Bias):
    def __init__(self, problem: Conv) -> None:
        super().__init__(problem)
        self.summed = self._images_and_pixels

    def result_box(self, tile: Tile) -> Box:
        return self._b_box(tile)

    def product(self, members: Members, read: Reader) -> Array:
        dy = read(self._y, [(1, self._y_box(members[0][1]))])
        return np.asarray(dy.sum((0, *range(2, dy.ndim)), keepdims=True))


_FORMS: dict[str, Callable[[Conv], Form]] = {
    "fwd": Forward,
    "bwd": DataGradient,
    "wrw": WeightGradient,
    "bias_fwd": Bias,
    "bias_bwd": BiasGradient,
}


def form_of(problem: Conv) -> Form:
    return _FORMS[problem.pass_name if problem.is_bias else problem.plain.direction](problem)


def _count(ranges: Sequence[range]) -> int:
    return math.prod(map(len, ranges))


def _input(axis: Axis, output: int, tap: int) -> int:
    return output * axis.stride - axis.pad + tap * axis.dilation


def _outputs_reaching(axis: Axis, margin: int, inputs: range, taps: range, shifts: Sequence[int]) -> range:
    """Without those that lie outside dy and its margin under every one of the shifts."""
    first = ceil_div(inputs[0] - _input(axis, 0, taps[-1]), axis.stride)
    last = (inputs[-1] - _input(axis, 0, taps[0])) // axis.stride
    return range(max(first, -margin - max(shifts)), min(last + 1, axis.output + margin - min(shifts)))


def _landings(axis: Axis, inputs: range, taps: range, outputs: range) -> list[tuple[int, slice, slice]]:
    """For each tap that takes some of these outputs into these inputs: its number, which ones, and where they land."""
    landings = []
    for number, tap in enumerate(taps):
        start = _input(axis, outputs.start, tap) - inputs.start
        first, stop = (
            max(0, ceil_div(-start, axis.stride)),
            min(len(outputs), ceil_div(len(inputs) - start, axis.stride)),
        )
        if first < stop:
            target = slice(start + first * axis.stride, start + (stop - 1) * axis.stride + 1, axis.stride)
            landings.append((number, slice(first, stop), target))
    return landings


def _multiply(a: Array, b: Array) -> Array:
    if a.shape[-1] == 1:  # matmul has no fast way for an outer product
        return np.asarray(a * b)
    with _in_blas:
        return np.asarray(a @ b)
