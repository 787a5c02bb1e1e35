"""One pass of pooling."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from mdriver.base.integers import ceil_div
from mdriver.core.tensor import UINT8, UINT16, UINT32, UINT64, DType, Role, Tensor
from mdriver.ops.lib.descriptor import joined
from mdriver.ops.lib.layer import Layer
from mdriver.ops.pool.placement import Placement

INDEX_TYPES = {f"miopenIndex{dtype.name.capitalize()}": dtype for dtype in (UINT8, UINT16, UINT32, UINT64)}
INDEX_NAMES = {dtype: name for name, dtype in INDEX_TYPES.items()}


class Axis(NamedTuple):
    """Window w covers `size` cells from `start(w)` on. Those below 0 or from `cells` on are padding."""

    cells: int
    windows: int
    size: int
    stride: int
    pad: int

    @staticmethod
    def padded(cells: int, size: int, stride: int, pad: int) -> "Axis":
        return Axis(cells, max(1, (cells + 2 * pad - size) // stride + 1), size, stride, pad)

    @staticmethod
    def same(cells: int, size: int, stride: int) -> "Axis":
        return Axis(cells, ceil_div(cells, stride), size, stride, max(size - (cells % stride or stride), 0) // 2)

    def start(self, window: int) -> int:
        return window * self.stride - self.pad

    def cells_of(self, windows: range) -> range:
        return range(max(0, self.start(windows[0])), max(0, min(self.cells, self.start(windows[-1]) + self.size)))

    def windows_over(self, cells: range) -> range:
        first = max(0, ceil_div(cells[0] + self.pad - self.size + 1, self.stride))
        return range(first, min(self.windows, (cells[-1] + self.pad) // self.stride + 1))

    @property
    def most_cells(self) -> int:
        """That a window has, without padding."""
        last_in_padding = self.pad // self.stride
        nearest = (min(window, self.windows - 1) for window in (last_in_padding, last_in_padding + 1))
        return max(len(self.cells_of(range(window, window + 1))) for window in nearest)

    @property
    def most_windows(self) -> int:
        """That a cell lies in. The count rises only where a window starts, and then never falls until the last has."""
        last = max(0, min(self.windows - 1, (self.cells - 1 + self.pad) // self.stride))
        return max(len(self.windows_over(range(cell, cell + 1))) for cell in (0, max(0, self.start(last))))

    @property
    def whole(self) -> bool:
        """One window is the axis."""
        return (self.windows, self.size, self.pad) == (1, self.cells, 0)


class Positions(NamedTuple):
    """How the mask says where each maximum lies: as a row-major offset in the plane, or in the window."""

    dtype: DType
    in_plane: bool


@dataclass(frozen=True)
class Pool(Layer):
    op = "pool"
    batch: int
    channels: int
    axes: tuple[Axis, ...]
    mode: str  # "max", "avg" or "avg_in"
    positions: Positions | None
    x_placement: Placement
    dx_placement: Placement
    pooled_placement: Placement  # of y, or of dy

    @property
    def shape(self) -> tuple[int, ...]:
        return self.batch, self.channels, *(axis.cells for axis in self.axes)

    @property
    def pooled_shape(self) -> tuple[int, ...]:
        return self.batch, self.channels, *(axis.windows for axis in self.axes)

    @property
    def window_volume(self) -> int:
        return math.prod(axis.size for axis in self.axes)

    @property
    def overlap(self) -> int:
        """The most windows that a cell lies in."""
        return math.prod(axis.most_windows for axis in self.axes)

    @property
    def family(self) -> str:
        return f"{self.base_arg} {self.x_placement.layout}"

    @property
    def terms(self) -> int:
        if self.backward:
            return self.overlap
        return 0 if self.mode == "max" else math.prod(axis.most_cells for axis in self.axes)

    @property
    def flops(self) -> int:
        """Neighbouring windows can share their work, so each element counts once."""
        return self.source.count + math.prod(self.pooled_shape) * (self.mode != "max")

    @cached_property
    def tensors(self) -> tuple[Tensor, ...]:
        """Backward is given x, from which its mask is made."""
        x = self.x_placement.tensor("x", Role.INPUT, self.dtype, self.shape)
        name, role = ("dy", Role.INPUT) if self.backward else ("y", Role.OUTPUT)
        pooled = [self.pooled_placement.tensor(name, role, self.dtype, self.pooled_shape)]
        if self.positions:
            pooled += [replace(pooled[0], name="mask", dtype=self.positions.dtype, gapped_strides=())]
        if not self.backward:
            return x, *pooled
        return replace(x, needed=False), *pooled, self.dx_placement.tensor("dx", Role.OUTPUT, self.dtype, self.shape)

    def tensor(self, name: str) -> Tensor:
        return next(tensor for tensor in self.tensors if tensor.name == name)

    @property
    def source(self) -> Tensor:
        return self.tensor("dy" if self.backward else "x")

    @property
    def target(self) -> Tensor:
        return self.tensor("dx" if self.backward else "y")

    def words(self) -> Iterator[str]:
        yield f"--input {joined(self.shape)},{self.x_placement}"
        if self.dx_placement != self.x_placement:
            yield f"--dinput {joined(self.shape)},{self.dx_placement}"
        if self.pooled_placement != self.x_placement.dense(self.pooled_shape):
            yield f"--{'d' * self.backward}output {joined(self.pooled_shape)},{self.pooled_placement}"
        yield from self._for_each_axis("Zyx", "size")
        if all(axis == Axis.padded(axis.cells, axis.size, axis.stride, axis.pad) for axis in self.axes):
            yield from self._for_each_axis("opq", "pad")
        else:
            yield "-z same"
        yield from self._for_each_axis("svu", "stride")
        yield f"-m {self.mode}"
        if self.positions:
            yield f"-M {self.positions.in_plane:d} -I {INDEX_NAMES[self.positions.dtype]}"
        if self.positions and not self.backward:
            yield "--store_mask 1"

    def _for_each_axis(self, letters: str, field: str) -> Iterator[str]:
        pairs = zip(letters[-len(self.axes) :], self.axes, strict=True)
        return (f"-{letter} {getattr(axis, field)}" for letter, axis in pairs)
