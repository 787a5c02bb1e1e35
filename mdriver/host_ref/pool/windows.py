"""Pooling's mathematics on boxes, one axis after another. Arrays have the axes N, C and then those of space."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from mdriver.base.integers import ceil_div
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import Box
from mdriver.ops.pool import Axis

# NumPy orders complex numbers by the real part first. So the largest of `value - 1j * offset` is the first maximum.
NO_MAXIMUM = complex(-math.inf, -math.inf)


def cells_of(axes: Sequence[Axis], windows: Box) -> Box:
    return Box((*windows.ranges[:2], *map(Axis.cells_of, axes, windows.ranges[2:])))


def windows_over(axes: Sequence[Axis], cells: Box) -> Box:
    return Box((*cells.ranges[:2], *map(Axis.windows_over, axes, cells.ranges[2:])))


def coordinates(box: Box) -> tuple[Array, ...]:
    """Along each axis of space, shaped to broadcast."""
    return np.ix_(*(np.arange(along.start, along.stop) for along in box.ranges[2:]))


def starts(axes: Sequence[Axis], windows: Box) -> list[Array]:
    return [window * axis.stride - axis.pad for axis, window in zip(axes, coordinates(windows), strict=True)]


def real_cells(axes: Sequence[Axis], windows: Box) -> Array:
    """How many each window has."""
    pairs = zip(axes, starts(axes, windows), strict=True)
    counts = (np.clip(start + axis.size, 0, axis.cells) - np.clip(start, 0, axis.cells) for axis, start in pairs)
    return np.asarray(math.prod(counts))


def gathered(values: Array, axes: Sequence[Axis], cells: Box, windows: Box, merge: np.ufunc) -> Array:
    """For each window, the sum or maximum of those of its values that lie in `cells`."""
    for at, axis in enumerate(axes, start=2):
        results = _resized(values, at, windows, 0 if merge is np.add else NO_MAXIMUM)
        for of_windows, of_cells in _meetings(axis, at, windows.ranges[at], cells.ranges[at]):
            part, met = results[of_windows], values[of_cells]
            merge(part, met if met.shape == part.shape else merge.reduce(met, at, keepdims=True), out=part)
        values = results
    return values


def spread(values: Array, axes: Sequence[Axis], windows: Box, cells: Box) -> Array:
    """For each cell, the sum of the values of those `windows` that it lies in."""
    for at, axis in enumerate(axes, start=2):
        results = _resized(values, at, cells, 0)
        for of_windows, of_cells in _meetings(axis, at, windows.ranges[at], cells.ranges[at]):
            results[of_cells] += values[of_windows]
        values = results
    return values


def scattered(values: Array, targets: Sequence[Array], cells: Box) -> Array:
    """For each cell, the sum of the values that have it as their target."""
    planes = math.prod(cells.shape[:2])
    flat, inside = np.arange(planes).reshape(*cells.shape[:2], *[1] * len(targets)), np.ones(values.shape, bool)
    for target, along in zip(targets, cells.ranges[2:], strict=True):
        inside &= (along.start <= target) & (target < along.stop)
        flat = flat * len(along) + (target - along.start)
    return np.bincount(flat[inside], values[inside], math.prod(cells.shape)).reshape(cells.shape)


def _resized(values: Array, at: int, box: Box, fill: complex) -> Array:
    return np.full_like(values, fill, shape=(*values.shape[:at], box.shape[at], *values.shape[at + 1 :]))


def _meetings(axis: Axis, at: int, windows: range, cells: range) -> Iterator[tuple[tuple[slice, ...], ...]]:
    """Indices of windows and of cells that lie in them: a window at a time or a tap at a time, whichever is less."""

    def indices(some_windows: range, some_cells: range) -> tuple[tuple[slice, ...], ...]:
        pairs = (some_windows, windows.start), (some_cells, cells.start)
        return tuple((*[slice(None)] * at, slice(r.start - zero, r.stop - zero, r.step)) for r, zero in pairs)

    if len(windows) < axis.size:
        for window in windows:
            start = axis.start(window)
            if met := range(max(cells.start, start), min(cells.stop, start + axis.size)):
                yield indices(range(window, window + 1), met)
        return
    for tap in range(axis.size):
        first, stop = (ceil_div(cell + axis.pad - tap, axis.stride) for cell in (cells.start, cells.stop))
        if met := range(max(windows.start, first), min(windows.stop, stop)):
            yield indices(met, range(axis.start(met[0]) + tap, axis.start(met[-1]) + tap + 1, axis.stride))
