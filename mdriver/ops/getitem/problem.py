"""The gradient of indexing a view of x with integer tensors: dx[..., I1[i], ..., Ik[i], ...] += dy[..., i, ...]."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mdriver.core.tensor import INT32, Tensor
from mdriver.ops.lib.descriptor import joined
from mdriver.ops.lib.layer import Layer
from mdriver.ops.lib.shapes import Shape, packed_strides

MOST_INDEXED = 5


class Slice(NamedTuple):
    axis: int
    start: int
    end: int
    step: int


@dataclass(frozen=True)
class Getitem(Layer):
    op = "getitem"
    shape: Shape  # of dx
    axes: tuple[int, ...]  # adjacent, and one for each index tensor
    count: int  # of indices in each
    slices: tuple[Slice, ...]
    offset: int

    @cached_property
    def view(self) -> tuple[range, ...]:
        """Along each axis, the part of dx that is indexed."""
        ranges = list(map(range, self.shape))
        for axis, start, end, step in self.slices:
            ranges[axis] = ranges[axis][start:end:step]
        return ranges[0][self.offset :], *ranges[1:]

    @property
    def view_shape(self) -> Shape:
        return tuple(map(len, self.view))

    @property
    def view_strides(self) -> Shape:
        return tuple(along.step * stride for along, stride in zip(self.view, packed_strides(self.shape), strict=True))

    @property
    def view_start(self) -> int:
        return sum(along.start * stride for along, stride in zip(self.view, packed_strides(self.shape), strict=True))

    @property
    def indexed_lengths(self) -> Shape:
        return self.view_shape[self.axes[0] : self.axes[-1] + 1]

    @property
    def targets(self) -> int:
        """The places to which an index can point."""
        return math.prod(self.indexed_lengths)

    @property
    def dy_shape(self) -> Shape:
        return *self.view_shape[: self.axes[0]], self.count, *self.view_shape[self.axes[-1] + 1 :]

    @property
    def index_names(self) -> list[str]:
        return [f"index{number}" for number in range(1, len(self.axes) + 1)]

    @property
    def terms(self) -> int:
        return self.count

    @property
    def flops(self) -> int:
        return math.prod(self.dy_shape)

    def words(self) -> Iterator[str]:
        indexed = len(self.axes)
        yield f"-O {joined(self.dy_shape)} -D {','.join([str(self.count)] * indexed)} -N {joined(self.shape)}"
        yield f"-1 {indexed} -2 {indexed} -3 {','.join(map(str, self.axes))}"
        if self.slices:
            yield f"-4 {len(self.slices)} -5 {','.join(map(joined, self.slices))}"
        if self.offset:
            yield f"-6 {self.offset}"

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        indices = (self.reads(name, (self.count,), INT32) for name in self.index_names)
        outputs = self.writes("dx", self.shape), self.writes("error", (len(self.axes),), INT32)
        return self.reads("dy", self.dy_shape), *indices, *outputs
