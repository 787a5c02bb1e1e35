"""How a reduction is spread over blocks and threads.

One axis is *cut* into chunks. A chunk, with all the axes inside it, is a *span* of adjacent elements, which threads
read as vectors whatever those axes are. Of the axes outside, the kept ones count *tiles* and the reduced ones *trips*;
the chunks count as either, like their axis. A block has one tile and a *split* of its trips, which its *layers* of
threads take in turn. In shared memory each place in the span has a *slot*, and a result's slots are its *members*.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from mdriver.base.integers import ceil_div, round_up
from mdriver.kernels.lib.axes import Strided
from mdriver.ops.lib.reduction import Axis


def offset(axes: Sequence[Strided], number: int) -> int:
    """As in axes.h, the fastest axis is first."""
    total = 0
    for length, stride in axes:
        number, index = divmod(number, length)
        total += index * stride
    return total


def count(axes: Iterable[Strided | Axis]) -> int:
    return math.prod(axis.length for axis in axes)


@dataclass(frozen=True)
class Cut:
    axes: tuple[Axis, ...]
    vector: int  # elements
    axis: int
    chunk: int

    @classmethod
    def near(cls, axes: tuple[Axis, ...], vector: int, wanted: int, most: int) -> "Cut":
        """Spans have up to `wanted` vectors, or up to `most` if that aligns them."""
        axis = next(axis for axis in range(len(axes)) if count(axes[axis + 1 :]) <= wanted * vector)
        inner, length = count(axes[axis + 1 :]), axes[axis].length
        chunk = min(length, wanted * vector // inner)
        least, *better = (lined_up // math.gcd(inner, lined_up) for lined_up in (vector, 2 * vector, 8 * vector))
        if chunk < length and least * inner <= most * vector:
            step = max([least, *(step for step in better if 2 * step <= chunk)])
            chunks = ceil_div(length, max(step, chunk // step * step))
            return cls(axes, vector, axis, min(length, round_up(ceil_div(length, chunks), step)))
        return cls(axes, vector, axis, ceil_div(length, ceil_div(length, chunk)))

    @property
    def reduced(self) -> bool:
        return self.axes[self.axis].reduced

    @cached_property
    def inside(self) -> tuple[Axis, ...]:
        return Axis(self.chunk, reduced=self.reduced), *self.axes[self.axis + 1 :]

    @property
    def chunks(self) -> int:
        return ceil_div(self.axes[self.axis].length, self.chunk)

    def in_last_chunk(self, number: int) -> int:
        """How many the last chunk has of things of which a whole chunk has `number`."""
        return number // self.chunk * (self.axes[self.axis].length - (self.chunks - 1) * self.chunk)

    @property
    def span(self) -> int:
        return count(self.inside)

    @property
    def vectors(self) -> int:
        return ceil_div(self.span, self.vector)

    def outside(self, reduced: bool, among_their_kind: bool = False) -> list[Strided]:
        """The axes of the trips or of the tiles, with their strides in x; or else in the terms or in y."""

        def strided(axis: int) -> Strided:
            stride = count(a for a in self.axes[axis + 1 :] if a.reduced == reduced or not among_their_kind)
            if axis == self.axis:
                return Strided(self.chunks, self.chunk * stride)
            return Strided(self.axes[axis].length, stride)

        return [strided(axis) for axis in range(self.axis, -1, -1) if self.axes[axis].reduced == reduced]

    @property
    def tiles(self) -> int:
        return count(self.outside(reduced=False))

    @property
    def trips(self) -> int:
        return count(self.outside(reduced=True))

    @property
    def aligned(self) -> bool:
        outside = [*self.outside(reduced=False), *self.outside(reduced=True)]
        return all(stride % self.vector == 0 for length, stride in outside if length > 1)

    @property
    def along_vectors(self) -> bool:
        """Whether all of a vector's elements belong to one result, and can share a slot."""
        single = all(axis.reduced or axis.length == 1 for axis in self.inside)
        return self.inside[-1].reduced and (single or self.inside[-1].length % self.vector == 0)

    @property
    def staged(self) -> bool:
        return self.trips == 1 and not self.along_vectors

    @property
    def ragged(self) -> bool:
        """Whether a vector may end in elements that would reach a result to which they do not belong."""
        if self.along_vectors:
            return bool(self.span % self.vector or self.in_last_chunk(self.span) % self.vector)
        return self.reduced and bool(self.in_last_chunk(self.span) % self.vector)


@dataclass(frozen=True, kw_only=True)
class Style:
    threads: int = 256
    loads: int = 4  # vectors that a thread has in flight
    narrowest: int = 16  # vectors to which a span may shrink for the sake of more tiles
    occupancy: int = 1024  # threads wanted for each compute unit
    may_split: bool = True


@dataclass(frozen=True)
class Tiling:
    cut: Cut
    width: int  # threads along the span
    layers: int = 1
    depth: int = 1  # trips that a thread has in flight
    splits: int = 1

    @property
    def packs(self) -> int:
        """Vectors of a span for each thread."""
        return ceil_div(self.cut.vectors, self.width)

    @property
    def split_trips(self) -> int:
        return round_up(ceil_div(self.cut.trips, self.splits), self.layers * self.depth)


_FEWEST_ROUNDS_TO_SPLIT = 8  # below that a second launch takes longer


def tile(axes: tuple[Axis, ...], vector: int, style: Style, units: int, wave: int) -> Tiling:
    capacity, wanted = style.threads * style.loads, style.occupancy * units // style.threads
    cut = Cut.near(axes, vector, capacity, capacity)
    if cut.trips == 1 and (style.may_split or cut.tiles >= units):
        return Tiling(cut, width=round_up(ceil_div(cut.vectors, style.loads), wave))
    cut = _cut_for_trips(axes, vector, style, wanted)
    packs = ceil_div(cut.vectors, style.threads)
    width = ceil_div(cut.vectors, packs)
    depth = min(max(1, style.loads // packs), cut.trips)
    layers = min(style.threads // width, ceil_div(cut.trips, depth))
    rounds = ceil_div(cut.trips, layers * depth)
    tiling = Tiling(cut, width=width, layers=layers, depth=ceil_div(cut.trips, layers * rounds))
    if not style.may_split or rounds < _FEWEST_ROUNDS_TO_SPLIT or 2 * cut.tiles > wanted:
        return tiling
    tiling = replace(tiling, splits=min(wanted // cut.tiles, rounds // 2))
    return replace(tiling, splits=ceil_div(cut.trips, tiling.split_trips))


def _cut_for_trips(axes: tuple[Axis, ...], vector: int, style: Style, wanted: int) -> Cut:
    """The widest that gives enough tiles, or else as many as any."""
    widest = style.threads * max(1, style.loads // Cut.near(axes, vector, style.threads, style.threads).trips)
    widths = [widest >> halvings for halvings in range(12) if widest >> halvings >= min(style.narrowest, widest)]
    cuts = [Cut.near(axes, vector, width, max(width, style.threads)) for width in widths]
    cuts = [cut for cut in cuts if cut.aligned >= cuts[0].aligned]
    return max(cuts, key=lambda cut: min(cut.tiles, wanted // 2))
