"""Pooling in float64, with its data and its error bound. docs/ops/pool.md gives the reasons for both."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.core.allowance import Allowance
from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.core.solver import Trait
from mdriver.core.tensor import BF16, FP16, FP32, Tensor
from mdriver.host_ref.lib.bounds import ANY, Arithmetic
from mdriver.host_ref.lib.boxes import cut, read_box, write_run
from mdriver.host_ref.lib.data import Array, Distribution, finite_part
from mdriver.host_ref.lib.probe_data import ProbeData
from mdriver.host_ref.lib.reference import WINDOW_ELEMENTS, Box, Expect, Memory, Reference
from mdriver.host_ref.lib.workers import Workers
from mdriver.host_ref.pool import data
from mdriver.host_ref.pool import windows as w
from mdriver.ops.pool import Pool

_RMS_LIMITS = {FP32: 1.5e-6, FP16: 2.0**-10, BF16: 2.0**-7}
_SMALLEST_BOX = 4096  # of results, even if their windows must then be read in parts

Linear = Callable[[Array], Array]


class PoolReference(Reference):
    def __init__(self, problem: Pool, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self._problem, self._axes = problem, problem.axes
        self.selects = data.selects(problem)
        self.rms_limit = _RMS_LIMITS[problem.dtype]

    @property
    def _loaded(self) -> bool:
        return self._problem.source.name in self.loaded

    def distributions(self) -> Mapping[str, Distribution]:
        usual = data.distributions(self._problem)
        return {"dy": usual["dy"]} if self._keeps_mask else usual

    @property
    def _keeps_mask(self) -> bool:
        """All of it must be valid, and making it anew would cost more than a sample saves."""
        return self._problem.backward and self.sample.partial

    def range_data(self) -> Iterator[ProbeData]:
        return data.range_data(self._problem)

    def offset_data(self) -> Iterator[ProbeData]:
        return data.offset_data(self._problem)

    def terms_data(self) -> Iterator[ProbeData]:
        return data.terms_data(self._problem)

    def fine_data(self) -> Iterator[ProbeData]:
        return data.fine_data(self._problem)

    def non_finite_inputs(self) -> Sequence[Tensor]:
        return [self._problem.source]

    def check_loaded(self, memory: Memory, workers: Workers) -> None:
        if "mask" not in self.loaded:
            return
        if "x" not in self.loaded and Trait.READS_WHEN_BOUND in self.conditions.traits:
            raise UsageError("this solver may find the maxima in x, so a loaded mask needs its x too")
        mask = self._problem.tensor("mask")
        workers.run(partial(self._check_mask, memory), _boxes(mask, mask))

    def _check_mask(self, memory: Memory, windows: Box) -> None:
        axes, positions = self._axes, self._problem.positions
        assert positions
        mask = read_box(memory, self._problem.tensor("mask"), windows, np.empty(windows.shape, np.int64))
        extents = [axis.cells if positions.in_plane else axis.size for axis in axes]
        valid = (mask >= 0) & (mask < math.prod(extents))
        for axis, start, place in zip(
            axes, w.starts(axes, windows), np.unravel_index(mask * valid, extents), strict=True
        ):
            cell = place if positions.in_plane else place + start
            inside = (cell >= np.maximum(start, 0)) & (cell < np.minimum(start + axis.size, axis.cells))
            valid &= inside | (w.real_cells(axes, windows) == 0)
        if not valid.all():
            at = np.argwhere(~valid)[0]
            index = ", ".join(str(along[step]) for along, step in zip(windows.ranges, at, strict=True))
            counted = "plane" if positions.in_plane else "window"
            raise UsageError(
                f"mask[{index}] is {mask[tuple(at)]}, which is no cell of its window, counted in the {counted}"
            )

    def prepare(self, memory: Memory, workers: Workers) -> None:
        if self._problem.backward and self._problem.positions and not self._keeps_mask:
            mask, x = self._problem.tensor("mask"), self._problem.tensor("x")
            workers.run(lambda box: write_run(memory, mask, box, self._maxima(memory, box)[1]), _boxes(mask, x))

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        chain = chains[self._problem.target.name]
        problem, running_error = self._problem, self._running_error(memory)

        def maxima(windows: Box) -> None:
            y, mask = self._maxima(memory, windows)
            expect("y", windows, y, np.zeros_like(y))
            if problem.positions:
                expect("mask", windows, mask, ANY * ~(y > -np.inf))  # neither NaN nor -inf beats the start

        def sums(box: Box) -> None:
            expect(problem.target.name, box, *self._sums(memory, box, chain, running_error))

        workers.run(maxima if self.selects else sums, self.sample.of(_boxes(problem.target, problem.source)))

    def _maxima(self, memory: Memory, windows: Box) -> tuple[Array, Array]:
        """With their positions."""
        axes, plane, positions = self._axes, self._problem.shape[2:], self._problem.positions
        best = np.full(windows.shape, w.NO_MAXIMUM)
        for cells, planes, x in _parts(memory, self._problem.tensor("x"), w.cells_of(axes, windows), complex):
            x.imag = -np.ravel_multi_index(w.coordinates(cells), plane)
            np.maximum(best[planes], w.gathered(x, axes, cells, windows, np.maximum), out=best[planes])
        real = w.real_cells(axes, windows) > 0
        offsets = np.where(real, -best.imag, 0)
        if positions and not positions.in_plane:
            row, column = np.divmod(offsets, plane[1])
            top, left = w.starts(axes, windows)
            offsets = np.where(real, (row - top) * axes[1].size + column - left, 0)
        return np.where(real, best.real, 0), offsets

    def _sums(self, memory: Memory, box: Box, chain: int, running_error: float) -> tuple[Array, Array]:
        """With how far they may stray."""
        problem = self._problem
        sums, sizes = np.zeros(box.shape), np.zeros(box.shape)
        reach = (w.windows_over if problem.backward else w.cells_of)(self._axes, box)
        for part, planes, terms in _parts(memory, problem.source, reach, float):
            add_up: Linear = partial(w.gathered, axes=self._axes, cells=part, windows=box, merge=np.add)
            if problem.backward:
                terms, add_up = self._gradients(memory, terms, part, Box((*part.ranges[:2], *box.ranges[2:])))
            sums[planes] += add_up(terms)
            sizes[planes] += add_up(np.abs(finite_part(terms)) if self._loaded else np.square(terms))
        if not self._loaded:
            sizes = np.abs(sums) + 2 * np.sqrt(sizes)
        self.hazards.overflow("a sum's terms", sizes)
        if not problem.backward:
            sums, sizes = (total / self._divisors(box) for total in (sums, sizes))
        arithmetic = self.arithmetic(chain)
        return sums, arithmetic.unit * sizes + arithmetic.narrow_sums(sizes, problem.dtype) + running_error

    def _running_error(self, memory: Memory) -> float:
        """A sum that is kept up along a line keeps the rounding of all that has passed through it."""
        if self._problem.mode == "max" or not self.allows(Allowance.ONE_PASS_VARIANCE):
            return 0.0
        largest = self.largest(memory, self._problem.source.name)
        return Arithmetic(2 * max(axis.cells for axis in self._axes)).unit * largest

    def _gradients(self, memory: Memory, dy: Array, windows: Box, cells: Box) -> tuple[Array, Linear]:
        """What each window hands on, and how that reaches the cells."""
        axes, positions = self._axes, self._problem.positions
        if not positions:
            return dy / self._divisors(windows), partial(w.spread, axes=axes, windows=windows, cells=cells)
        mask = read_box(memory, self._problem.tensor("mask"), windows, np.empty(windows.shape, np.int64))
        targets = np.unravel_index(mask, [axis.cells if positions.in_plane else axis.size for axis in axes])
        if not positions.in_plane:
            targets = tuple(map(np.add, targets, w.starts(axes, windows)))
        return np.where(w.real_cells(axes, windows) > 0, dy, 0), partial(w.scattered, targets=targets, cells=cells)

    def _divisors(self, windows: Box) -> Array | int:
        if self._problem.mode == "avg_in":
            return self._problem.window_volume
        return np.clip(w.real_cells(self._axes, windows), 1, None)


def _boxes(target: Tensor, source: Tensor) -> Iterator[Box]:
    """Of the target, each with about a window's worth of the source behind it."""
    most = min(WINDOW_ELEMENTS, max(_SMALLEST_BOX, WINDOW_ELEMENTS * target.count // source.count))
    return cut(Box(tuple(map(range, target.shape))), target.memory_order, most)


def _parts(memory: Memory, tensor: Tensor, box: Box, kind: type) -> Iterator[tuple[Box, tuple[slice, ...], Array]]:
    """Each with the index of its planes among those of the box, and its values."""
    for part in cut(box, tensor.memory_order, 2 * WINDOW_ELEMENTS) if all(box.shape) else ():
        pairs = zip(part.ranges[:2], box.ranges[:2], strict=True)
        planes = tuple(slice(along.start - whole.start, along.stop - whole.start) for along, whole in pairs)
        in_memory_order: Array = np.zeros([part.shape[axis] for axis in tensor.memory_order], kind)
        values = in_memory_order.transpose(np.argsort(tensor.memory_order))
        read_box(memory, tensor, part, values.real)
        yield part, planes, values


REFERENCE = PoolReference
