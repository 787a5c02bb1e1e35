"""Cuts x into pieces of adjacent elements, and groups those that belong to the same results."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import Window, window_elements
from mdriver.host_ref.lib.sample import Sample
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.lib.reduction import Axis


@dataclass(frozen=True)
class Band:
    """Adjacent results. Their pieces come in the order of their terms."""

    axes: Sequence[Axis]
    cuts: Sequence[Sequence[range]]  # for each axis; a kept one has a single range

    @property
    def reduced(self) -> tuple[int, ...]:
        return tuple(number for number, axis in enumerate(self.axes) if axis.reduced)

    @property
    def window(self) -> Window:
        """In y, with the reduced axes at length 1."""
        lengths = [1 if axis.reduced else axis.length for axis in self.axes]
        return _window(lengths, [range(1) if n in self.reduced else cuts[0] for n, cuts in enumerate(self.cuts)])

    def pieces(self) -> Iterator["Piece"]:
        return (Piece(self.axes, ranges) for ranges in itertools.product(*self.cuts))


@dataclass(frozen=True)
class Piece:
    axes: Sequence[Axis]
    ranges: Sequence[range]

    @property
    def window(self) -> Window:
        return _window([axis.length for axis in self.axes], self.ranges)

    def positions(self) -> Array:
        """Of its elements among the terms of their results, to be broadcast against them."""
        positions = np.zeros([1] * len(self.axes), np.int64)
        for axis, indices in zip(self.axes, np.ix_(*(np.arange(r.start, r.stop) for r in self.ranges)), strict=True):
            if axis.reduced:
                positions = positions * axis.length + indices
        return positions


def _window(lengths: Sequence[int], ranges: Sequence[range]) -> Window:
    start = sum(along.start * math.prod(lengths[number + 1 :]) for number, along in enumerate(ranges))
    shape = tuple(map(len, ranges))
    return Window(start, shape, pitch=math.prod(shape[1:]))


def for_each_band(axes: Sequence[Axis], workers: Workers, sample: Sample, visit: Callable[[Band], object]) -> None:
    window = window_elements(math.prod(axis.length for axis in axes), workers, sample)
    choices: list[list[list[range]]] = []
    for number, (length, reduced) in enumerate(axes):
        step = max(1, window // math.prod(axis.length for axis in axes[number + 1 :]))
        cuts = [range(first, min(first + step, length)) for first in range(0, length, step)]
        choices.append([cuts] if reduced else [[cut] for cut in cuts])
    bands = [Band(axes, cuts) for cuts in sample.of(itertools.product(*choices))]
    workers.share(visit, bands, len(bands))


def offset_of(axes: Sequence[Axis], result: int, position: int) -> int:
    """Of a term of a result, in x."""
    rest, ranges = {False: result, True: position}, []
    for length, reduced in reversed(axes):
        rest[reduced], index = divmod(rest[reduced], length)
        ranges.append(range(index, index + 1))
    return Piece(axes, ranges[::-1]).window.start
