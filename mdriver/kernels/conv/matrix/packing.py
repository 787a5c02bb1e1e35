"""The form in which the matrix kernels take a problem, and the launches that move tensors into it and out of it.

Packed tensors have their channels last, and whole chunks of them in each group. Two rewrites widen thin problems:

- Merging makes one group of several, with the filters along its diagonal and zeros beside them.
- Folding is space-to-depth: it moves the pixels within a stride into the channels, of x and w alike. What is left has
  no stride or padding.
"""

import dataclasses
import math
from ctypes import Structure, c_uint32, c_void_p
from dataclasses import dataclass
from functools import cached_property

from mdriver.base.integers import ceil_div, power_of_two_from, round_up
from mdriver.core.tensor import Tensor
from mdriver.kernels import kernel
from mdriver.kernels.conv.geometry import Layout, Point, is_wide, layout, point
from mdriver.kernels.conv.grid import Grid, grid
from mdriver.kernels.conv.launches import THREADS
from mdriver.kernels.conv.mender import Stored
from mdriver.kernels.lib.divisor import Divisor, divisor
from mdriver.kernels.lib.tiles.tile import CHUNK_BYTES, ROW_BYTES
from mdriver.kernels.lib.workspace import Address
from mdriver.ops.conv.problem import Axis, Canonical
from mdriver.runtime.launch import EarlyLaunch, Launch

_ELEMENTS = {1: "char", 2: "u16", 4: "u32"}
_PIXELS_OF_A_THREAD, _LARGE = 4, 2**21  # a tensor of fewer elements needs every thread it can get


class _Padded(Structure):
    _fields_ = (("padded", Divisor), ("real", Divisor))


class _Packing(Structure):
    _fields_ = (
        ("tensor", Layout),
        *((name, Grid) for name in ("size", "fold")),
        *((name, Point) for name in ("step", "pad")),
        *((name, _Padded) for name in ("images", "channels")),
        ("block_images", Divisor),
        *((name, c_uint32) for name in ("runs", "chunks", "across_bits")),
        ("bands", Divisor),
    )


@dataclass(frozen=True)
class Fold:
    """Along an axis, packed pixel p holds the tensor's `width` pixels from `p * step - pad` on."""

    size: int
    width: int = 1
    step: int = 1
    pad: int = 0


@dataclass(frozen=True)
class Grouped:
    """`groups` groups, each of `real` images or channels and then zeros up to `padded`."""

    groups: int
    real: int
    padded: int

    @property
    def total(self) -> int:
        return self.groups * self.padded


@dataclass(frozen=True)
class Packed:
    """A tensor as [images][pixels][channels]."""

    tensor: Tensor
    images: Grouped
    folds: tuple[Fold, ...]
    channels: Grouped
    block_images: int  # for a filter: of one group before merging

    @cached_property
    def size(self) -> tuple[int, ...]:
        return tuple(fold.size for fold in self.folds)

    @cached_property
    def count(self) -> int:
        return self.images.total * math.prod(self.size) * self.channels.total

    @cached_property
    def strides(self) -> tuple[int, ...]:
        """The stride of an image, and then of each spatial axis."""
        return tuple(self.channels.total * math.prod(self.size[axis:]) for axis in range(len(self.size) + 1))

    @property
    def as_tensor(self) -> Tensor:
        shape = (self.images.total, self.channels.total, *self.size)
        return Tensor(self.tensor.name, self.tensor.role, self.tensor.dtype, shape, channels_last=True)

    @property
    def places(self) -> Stored:
        widths, steps, pads = zip(*((fold.width, fold.step, fold.pad) for fold in self.folds), strict=True)
        channels = self.channels.padded, self.channels.real
        return Stored(layout(self.as_tensor), *channels, point(widths), point(steps), point(pads, depth=0))

    @cached_property
    def is_folded(self) -> bool:
        return self.folds != tuple(map(Fold, self.tensor.shape[2:]))

    @cached_property
    def is_as_stored(self) -> bool:
        return not self.is_folded and self.count == self.tensor.count and is_stored_as(self.tensor, channels_last=True)

    @property
    def is_large(self) -> bool:
        return self.count >= _LARGE

    @property
    def _run(self) -> int:
        """Pixels that move in one access to the tensor."""
        if self.is_folded or not is_stored_as(self.tensor, channels_last=False):
            return 1
        return math.gcd(math.prod(self.size), {1: 4, 2: 8, 4: 4}[self.tensor.dtype.size])

    def _across(self, packing: bool) -> int:
        """Chunks that neighbouring threads take. Writing parts of a sector is slow, so short runs must line up."""
        if self._run * self.tensor.dtype.size == CHUNK_BYTES or not is_stored_as(self.tensor, channels_last=False):
            return 8
        return 4 if packing else min(2, self._run)

    def launch(self, address: Address, packing: bool) -> Launch:
        tensor, run = self.tensor, self._run
        runs, chunks = self.count // self.channels.total // run, self.channels.total * tensor.dtype.size // CHUNK_BYTES
        across = min(power_of_two_from(chunks), self._across(packing))
        iters = ceil_div(_PIXELS_OF_A_THREAD, run) if self.is_large else 1
        bands = ceil_div(chunks, across)
        sizes, widths, steps, pads = zip(*((f.size, f.width, f.step, f.pad) for f in self.folds), strict=True)
        images, channels = (_Padded(divisor(n.padded), divisor(n.real)) for n in (self.images, self.channels))
        argument = _Packing(
            tensor=layout(tensor),
            size=grid(sizes),
            fold=grid(widths),
            step=point(steps),
            pad=point(pads, depth=0),
            images=images,
            channels=channels,
            block_images=divisor(self.block_images),
            runs=runs,
            chunks=chunks,
            across_bits=across.bit_length() - 1,
            bands=divisor(bands),
        )
        code = kernel(
            "conv/matrix/repack.hip",
            "conv_repack",
            THREADS=THREADS,
            WIDE=is_wide([self.count, tensor.count]),
            RANK=len(self.folds),
            ELEMENT=_ELEMENTS[tensor.dtype.size],
            PACKING=packing,
            FOLDED=self.is_folded,
            DIAGONAL=self.block_images < self.images.real,
            RUN=run,
            ITERS=iters,
        )
        blocks = bands * ceil_div(runs, iters * THREADS // across)
        return EarlyLaunch(code, blocks, THREADS, [tensor.name, lambda buffers: c_void_p(address(buffers)), argument])


def is_stored_as(tensor: Tensor, channels_last: bool) -> bool:
    """Whether it lies in memory as NHWC, or else as NCHW, whatever its layout is called."""
    dense = Tensor(tensor.name, tensor.role, tensor.dtype, tensor.shape, channels_last)
    alike = zip(tensor.shape, tensor.strides, dense.strides, strict=True)
    return tensor.vector == 1 and all(length == 1 or ours == wanted for length, ours, wanted in alike)


@dataclass(frozen=True)
class Form:
    """The packed problem."""

    conv: Canonical
    folded: bool
    filled_filter: bool  # whether zeros fill each tap's channels up to whole steps

    @cached_property
    def _chunk(self) -> int:
        return CHUNK_BYTES // self.conv.w.dtype.size

    @cached_property
    def _step(self) -> int:
        return ROW_BYTES // self.conv.w.dtype.size

    @cached_property
    def merged(self) -> int:
        """Groups in one: as many as fit a step, and by choice a number whose channels need no padding."""
        conv = self.conv
        most = max(1, self._step // max(conv.inputs, conv.outputs))
        counts = [count for count in range(1, most + 1) if conv.groups % count == 0]
        return max(counts, key=lambda count: (count * math.gcd(conv.inputs, conv.outputs) % self._chunk == 0, count))

    @cached_property
    def groups(self) -> int:
        return self.conv.groups // self.merged

    @cached_property
    def joins_taps(self) -> bool:
        """With no padding left, a row of taps is one run in memory: a single tap, on pixels that overlap."""
        return self.groups == 1 and self.conv.direction != "bwd" and self.folds(self.conv.axes[-1])

    @cached_property
    def sparse_filter(self) -> bool:
        """Whether merging or folding leaves zeros in w that meet real elements."""
        folds = ((self._fold_of_w(axis), axis.filter) for axis in self.conv.axes)
        return self.merged > 1 or any((fold.size - 1) * fold.step + fold.width > taps for fold, taps in folds)

    def folds(self, axis: Axis) -> bool:
        return self.folded and (axis.dilation == 1 or axis.filter == 1)

    def _fold_of_x(self, axis: Axis) -> Fold:
        if not self.folds(axis):
            return Fold(axis.size)
        if self.conv.direction == "bwd":  # every element of dx is written, whether or not a tap reaches it
            span = axis.pad + axis.size
            return Fold(ceil_div(span, axis.stride), width=min(axis.stride, span), step=axis.stride, pad=axis.pad)
        size = axis.output + ceil_div(axis.filter, axis.stride) - 1
        return Fold(size, width=min(axis.stride, axis.filter), step=axis.stride, pad=axis.pad)

    def _fold_of_w(self, axis: Axis) -> Fold:
        of_x = self._fold_of_x(axis)
        return Fold(ceil_div(axis.filter, of_x.step), width=of_x.width, step=of_x.step)

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        """Their outputs are those of y, whatever `Axis.output` would say."""
        sizes = zip(self.conv.axes, self.x.size, strict=True)
        return tuple(Axis(size, self._fold_of_w(axis).size) if self.folds(axis) else axis for axis, size in sizes)

    @cached_property
    def x(self) -> Packed:
        folds, real = tuple(map(self._fold_of_x, self.conv.axes)), self.merged * self.conv.inputs
        padded = round_up(real * math.prod(fold.width for fold in folds), self._chunk)
        return self._image(self.conv.x, folds, Grouped(groups=self.groups, real=real, padded=padded))

    @cached_property
    def y(self) -> Packed:
        real, folds = self.merged * self.conv.outputs, tuple(map(Fold, self.conv.y.shape[2:]))
        channels = Grouped(groups=self.groups, real=real, padded=round_up(real, self._chunk))
        return self._image(self.conv.y, folds, channels)

    @cached_property
    def w(self) -> Packed:
        conv, padded = self.conv, self.x.channels.padded
        *folds, row = map(self._fold_of_w, conv.axes)
        if self.filled_filter and self.joins_taps:
            row = dataclasses.replace(row, size=round_up(row.size, self._step // math.gcd(self._step, padded)))
        elif self.filled_filter:
            padded = round_up(padded, self._step)
        return Packed(
            conv.w,
            images=self.y.channels,
            folds=(*folds, row),
            channels=Grouped(groups=1, real=self.x.channels.real, padded=padded),
            block_images=conv.outputs,
        )

    @staticmethod
    def _image(tensor: Tensor, folds: tuple[Fold, ...], channels: Grouped) -> Packed:
        images = tensor.shape[0]
        return Packed(
            tensor,
            images=Grouped(groups=1, real=images, padded=images),
            folds=folds,
            channels=channels,
            block_images=images,
        )
