"""Walks a tensor [rows][channels][inner] in windows: a band of channels at a time, which bounds the statistics too."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mdriver.host_ref.lib.conversion import convert
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import WINDOW_ELEMENTS, Memory, Window, window_elements
from mdriver.host_ref.lib.sample import Sample
from mdriver.host_ref.lib.workers import Workers


@dataclass(frozen=True)
class Region(ABC):
    """A part of a tensor that holds all the terms of some sums."""

    memory: Memory
    workers: Workers
    sample: Sample
    window: int  # the most elements in one

    @abstractmethod
    def windows(self) -> Iterator[Window]: ...

    @abstractmethod
    def read(self, name: str, window: Window) -> Array:
        """In float64, and laid out so that NumPy's innermost loop is long."""

    @abstractmethod
    def sum(self, *factors: Array) -> Array:
        """Of the factors' product: a window's part of each of those sums."""

    def sums_and_squares(self, terms: Iterable[Array]) -> list[Array]:
        """Of each in turn, its sum and that of its squares: a result, and what its scale needs."""
        return [self.sum(*factors) for term in terms for factors in ((term,), (term, term))]

    def each(self, visit: Callable[[Window], object]) -> None:
        self.workers.run(visit, self.windows())

    def check(self, visit: Callable[[Window], object]) -> None:
        """Like `each`, for windows of results, of which a sample will do."""
        self.workers.run(visit, self.sample.of(self.windows()))

    def add_up(self, sums_of: Callable[[Window], Sequence[Array]]) -> list[Array]:
        parts = self.workers.map(sums_of, self.windows())
        totals = list(next(parts))
        for part in parts:
            for total, addend in zip(totals, part, strict=True):
                total += addend
        return totals


@dataclass(frozen=True)
class Band(Region):
    """Its windows have the shape (rows, channels, inner), and its per-channel arrays (1, channels, 1)."""

    shape: tuple[int, int, int]
    first: int
    count: int

    @property
    def channel_window(self) -> Window:
        return Window(self.first, (1, self.count, 1))

    def windows(self) -> Iterator[Window]:
        rows, channels, inner = self.shape
        piece = min(inner, self.window)
        height = self.window // (self.count * piece)
        for row, at in itertools.product(range(0, rows, height), range(0, inner, piece)):
            shape = min(height, rows - row), self.count, min(piece, inner - at)
            yield Window((row * channels + self.first) * inner + at, shape, pitch=channels * inner)

    def per_channel(self, name: str) -> Array:
        return self.read(name, self.channel_window)

    def read(self, name: str, window: Window) -> Array:
        rows, channels, inner = window.shape
        by_channel = inner > 1 or channels < 32
        values = np.empty((channels, rows, inner)).transpose(1, 0, 2) if by_channel else np.empty(window.shape)
        return convert(self.memory.read(name, window), values)

    def sum(self, *factors: Array) -> Array:
        return np.asarray(np.einsum(",".join(["rci"] * len(factors)) + "->c", *factors))[None, :, None]


def for_each_band(
    memory: Memory,
    workers: Workers,
    sample: Sample,
    shape: tuple[int, int, int],
    visit: Callable[[Band], None],
    written: bool = False,
) -> None:
    """A sample's bands are narrow, unless their windows are `written`, which takes a transfer for each row."""
    rows, channels, inner = shape
    window = WINDOW_ELEMENTS if written else window_elements(math.prod(shape), workers, sample)
    width = min(window // 8, max(1, max(window // 8, window // rows) // inner))
    if sample.partial and not written:
        width = min(width, math.ceil(sample.share * channels / 2))
    firsts = sample.of(range(0, channels, width))
    bands = (Band(memory, workers, sample, window, shape, first, min(width, channels - first)) for first in firsts)
    workers.share(visit, bands, len(firsts))
