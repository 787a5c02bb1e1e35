"""Walks a tensor [outer][length][stride] in windows: a band of whole rows at a time."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from mdriver.core.tensor import Rows
from mdriver.host_ref.lib.bands import Region
from mdriver.host_ref.lib.conversion import convert
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import Memory, Window, window_elements
from mdriver.host_ref.lib.sample import Sample
from mdriver.host_ref.lib.workers import Workers


@dataclass(frozen=True)
class RowBand(Region):
    """Its windows have the shape (outer, columns, inner), and its per-row arrays (outer, 1, inner)."""

    rows: Rows
    outer: range
    inner: range

    @property
    def row_window(self) -> Window:
        return per_row_window(self.rows, next(self.windows()))

    @property
    def numbers(self) -> Array:
        """Of its rows, as a per-row array."""
        outer, inner = (np.arange(along.start, along.stop) for along in (self.outer, self.inner))
        return outer[:, None, None] * self.rows.stride + inner

    def columns(self, window: Window) -> Array:
        """Their numbers, to be broadcast against the window."""
        return per_column_window(self.rows, window).start + np.arange(window.shape[1])[None, :, None]

    def largest(self, read: Callable[[Window], Array]) -> Array:
        parts = self.workers.map(lambda window: read(window).max(1, keepdims=True), self.windows())
        return np.asarray(functools.reduce(np.maximum, parts))

    def windows(self) -> Iterator[Window]:
        length, stride = self.rows.length, self.rows.stride
        piece = max(1, self.window // stride)
        for at in range(0, length, piece):
            start = (self.outer.start * length + at) * stride + self.inner.start
            yield Window(start, (len(self.outer), min(piece, length - at), len(self.inner)), pitch=length * stride)

    def read(self, name: str, window: Window) -> Array:
        if 1 < _run(window) < 32:
            order = np.argsort(window.shape, kind="stable")
            values = np.empty(np.take(window.shape, order)).transpose(np.argsort(order))
        else:
            values = np.empty(window.shape)
        return convert(self.memory.read(name, window), values)

    def sum(self, *factors: Array) -> Array:
        return np.asarray(np.einsum(",".join(["oci"] * len(factors)) + "->oi", *factors))[:, None, :]


def _run(window: Window) -> int:
    return window.shape[2] if window.shape[2] > 1 else window.shape[1]


def per_row_window(rows: Rows, window: Window) -> Window:
    """What goes with a window, in a tensor that has one value for each row."""
    outer, inner = window.start // (rows.length * rows.stride), window.start % rows.stride
    return Window(outer * rows.stride + inner, (window.shape[0], 1, window.shape[2]), pitch=rows.stride)


def per_column_window(rows: Rows, window: Window) -> Window:
    return Window(window.start // rows.stride % rows.length, (1, window.shape[1], 1))


def for_each_row_band(
    memory: Memory, workers: Workers, sample: Sample, rows: Rows, visit: Callable[[RowBand], None]
) -> None:
    window = window_elements(rows.count * rows.length, workers, sample)
    height, width = max(1, window // (rows.length * rows.stride)), min(rows.stride, window)
    outer, inner = range(rows.outer), range(rows.stride)
    corners = sample.of(itertools.product(outer[::height], inner[::width]))
    bands = (
        RowBand(memory, workers, sample, window, rows, outer[o : o + height], inner[i : i + width]) for o, i in corners
    )
    workers.share(visit, bands, len(corners))
