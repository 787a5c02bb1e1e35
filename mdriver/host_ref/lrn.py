"""lrn in float64, a tile at a time. docs/ops/lrn.md explains the data and the bounds."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mdriver.core.allowance import Allowance
from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.core.solver import Trait
from mdriver.core.tensor import FP16, FP32, Tensor
from mdriver.host_ref.lib.bounds import ANY, ULP, WORST_DRIFT
from mdriver.host_ref.lib.data import Array, Distribution, Rare
from mdriver.host_ref.lib.probe_data import ZERO_FACTORS, ProbeData, large, narrow_overflow
from mdriver.host_ref.lib.reference import WINDOW_ELEMENTS, Expect, Memory, Reference, Window
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.lrn import Axis, Lrn

_SMALLEST_AMPLITUDE, _LARGEST_AMPLITUDE = 2.0**-6, 2.0**12


class _Tile(NamedTuple):
    """Whole slabs, or a part of one."""

    slabs: range
    lines: range
    columns: range


class LrnReference(Reference):
    regroups = True
    scalar_flags = ("-A", "-B", "-K")

    def __init__(self, problem: Lrn, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self._problem = problem
        self._damps = problem.alpha > 0 and problem.beta > 0  # else large values leave the formula's domain or range
        self.zero_share = ZERO_FACTORS * (problem.k > 0)
        self.rms_limit = 1e-5 if problem.dtype == FP32 else problem.dtype.epsilon

    def ill_conditioned(self) -> str | None:
        """There y is nearly flat in x, and the terms of dx cancel."""
        problem = self._problem
        return "a window of one element" if problem.backward and problem.terms == 1 else None

    def distributions(self) -> Mapping[str, Distribution]:
        """x is so large that the window's part of s is about twice K, or for a negative alpha at most half of it."""
        problem = self._problem
        cells = math.prod(min(axis.window, axis.length) for axis in (problem.lines, problem.columns))
        amplitude = 1.0
        if problem.alpha and problem.k:
            amplitude = math.sqrt((6 if problem.alpha > 0 else -0.5) * problem.k / (problem.gain * cells))
            amplitude = min(max(amplitude, _SMALLEST_AMPLITUDE), _LARGEST_AMPLITUDE)
        if problem.dtype == FP16 and Trait.NARROW_RANGE in self.conditions.traits:
            amplitude = min(amplitude, math.sqrt(FP16.largest / (cells + 1)))  # a running sum holds one more
        return {"x": Distribution(-amplitude, amplitude), "dy": Distribution(-1, 1)}

    @property
    def _largest_x(self) -> float:
        """The quotient rule squares s^beta, which must stay within fp32."""
        problem = self._problem
        return math.sqrt(2 ** (80 / (2 * problem.beta + 1)) / problem.gain / problem.terms)

    def range_data(self) -> Iterator[ProbeData]:
        problem = self._problem
        if self._damps:
            size = min(large(problem.dtype), self._largest_x)
            inputs = dict.fromkeys(("x", "dy"), Distribution(-1, 1, scale=size))
            yield ProbeData(f"values up to {size:g}", inputs, overflows_under=narrow_overflow(problem.dtype))

    def offset_data(self) -> Iterator[ProbeData]:
        problem, usual = self._problem, self.distributions()["x"]
        if self._damps and problem.terms > 1:
            outlier = min(2**10 * usual.high, 2 * large(problem.dtype), 8 * self._largest_x)
            x = Distribution(usual.low, usual.high, rare=Rare(1 / (8 * problem.terms), outlier / 2, outlier))
            overflows_under = narrow_overflow(problem.dtype)
            yield ProbeData("x with a few outliers", {"x": x}, drift=WORST_DRIFT, overflows_under=overflows_under)

    def non_finite_inputs(self) -> Sequence[Tensor]:
        return super().non_finite_inputs() if self._damps else ()

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        (chain,) = chains.values()
        problem, unit = self._problem, self.arithmetic(chain).unit
        self._largest_input = self.largest(memory, "x") if self._keeps_running_sums else 0.0

        def check(tile: _Tile) -> None:
            wider = _Tile(tile.slabs, _widened(tile.lines, problem.lines), _widened(tile.columns, problem.columns))

            def read(name: str) -> Array:
                return memory.read(name, self._window(wider)).astype(float).reshape(*map(len, wider))

            both = self._backward(read("x"), read("dy"), unit) if problem.backward else self._forward(read("x"), unit)
            within = tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(tile, wider, strict=True))
            window = self._window(tile)
            results, error = (array[within] for array in both)
            if self.may_meet_non_finite and self._keeps_running_sums and self.allows(Allowance.LOOSE_NAN):
                error = np.where(self._spoilt(memory, tile), ANY, error)
            expect(problem.tensors[-1].name, window, results.reshape(window.shape), error.reshape(window.shape))

        workers.run(check, self.sample.of(self._tiles()))

    def _spoilt(self, memory: Memory, tile: _Tile) -> Array:
        """The lines, or else the planes, that have a non-finite input: a running sum never loses a NaN again."""
        problem = self._problem
        columns = tile.columns if problem.cross else range(problem.columns.length)
        whole = _Tile(tile.slabs, range(problem.lines.length), columns)
        values = sum(memory.read(tensor.name, self._window(whole)).astype(float) for tensor in problem.tensors[:-1])
        finite = np.isfinite(np.reshape(values, tuple(map(len, whole))))
        return np.asarray(~finite.all(axis=1 if problem.cross else (1, 2), keepdims=True))

    def _factor(self, x: Array, unit: float) -> tuple[Array, Array, Array]:
        """s, s^-beta, and the relative error of that or of s^(-beta - 1)."""
        problem = self._problem
        squares = self._over_windows(x * x, mirrored=False)
        part = problem.gain * squares
        s = part + problem.k
        exponent = np.log2(s)
        error = (unit * (np.abs(part) + problem.k) + self._running_error) / s + 8 * ULP * (1 + np.abs(exponent))
        error[np.isinf(s)] = 0
        factor = np.exp2(-problem.beta * exponent)
        self.hazards.underflow("alpha over the window's size", problem.gain)
        self.hazards.underflow("x^2", squares)
        self.hazards.either("K + alpha * mean(x^2)", s)
        self.hazards.overflow("the power of K + alpha * mean(x^2)", factor)
        self.hazards.underflow("the power of K + alpha * mean(x^2)", factor.max())  # the bound has room for a few
        return s, factor, (1 + abs(problem.beta)) * error

    @property
    def _keeps_running_sums(self) -> bool:
        return self.allows(Allowance.ONE_PASS_VARIANCE) and self._problem.terms > 1

    @property
    def _running_unit(self) -> float:
        axes = self._problem.lines, self._problem.columns
        arithmetic = self.arithmetic(2 * max(axis.length for axis in axes if axis.window > 1))
        return arithmetic.unit + arithmetic.narrow_math * math.sqrt(arithmetic.chain) / 16

    @property
    def _running_error(self) -> float:
        """Of s, if a window's sum is kept up along a line: it keeps the rounding of all that has passed through."""
        if not self._keeps_running_sums:
            return 0.0
        return self._running_unit * abs(self._problem.gain) * self._problem.terms * self._largest_input**2

    def _forward(self, x: Array, unit: float) -> tuple[Array, Array]:
        _, factor, error = self._factor(x, unit)
        return x * factor, np.abs(x) * (factor * error + FP32.tiny)

    def _backward(self, x: Array, dy: Array, unit: float) -> tuple[Array, Array]:
        s, factor, error = self._factor(x, unit)
        gain, beta = self._problem.gain, self._problem.beta
        direct, slope = dy * factor, 2 * gain * beta * x
        terms = direct * x / s
        sums = self._over_windows(terms, mirrored=True)
        for part in (2 * gain * beta, gain * x, slope, 1 / s, factor[np.abs(dy) > 1]):  # a smaller dy is in the bound
            self.hazards.underflow("a factor of dx", part)
        largest_sum = gain * max(1, 2 * abs(beta)) * self._problem.terms * terms
        for part in (2 * gain * max(1, abs(beta)), 2 * beta * x, direct, slope, largest_sum, slope * sums):
            self.hazards.overflow("a term of dx", part)
        self.hazards.underflow("a term of dx", terms[np.abs(slope) > 1])  # a bound for that loss could admit anything
        sum_errors = self._over_windows(np.abs(terms) * (error + unit) + FP32.tiny * np.abs(x) / s, mirrored=True)
        if self._keeps_running_sums:
            sum_errors += self._running_unit * np.abs(terms).max(initial=0, where=np.isfinite(terms))
        flushed = FP32.tiny * (1 + self._problem.terms * np.minimum(np.abs(slope), 1))
        error = np.abs(direct) * error + np.abs(slope) * sum_errors + flushed
        if self.may_meet_non_finite:  # a term with an infinite s is 0, or by the quotient rule NaN
            error[self._over_windows(1.0 * np.isinf(s), mirrored=True) > 0] = ANY
        return direct - slope * sums, error

    def _over_windows(self, values: Array, *, mirrored: bool) -> Array:
        """Sums over each cell's window; if `mirrored`, over the cells whose windows hold it."""
        for number, axis in ((1, self._problem.lines), (2, self._problem.columns)):
            before, after = (axis.after, axis.before) if mirrored else (axis.before, axis.after)
            terms = np.moveaxis(values, number, 0)
            sums = terms.copy(order="K")
            for step in range(1, before + 1):
                sums[step:] += terms[:-step]
            for step in range(1, after + 1):
                sums[:-step] += terms[step:]
            values = np.moveaxis(sums, 0, number)
        return values

    def _tiles(self) -> Iterator[_Tile]:
        """Their margins are computed twice, so tiles are several windows long, where that leaves them small."""
        problem, lines, columns = self._problem, self._problem.lines, self._problem.columns
        height = min(lines.length, max(WINDOW_ELEMENTS // 2 // columns.length, 4 * lines.window))
        width = max(WINDOW_ELEMENTS // 2 // height, columns.window)
        depth = max(1, WINDOW_ELEMENTS // 2 // (lines.length * columns.length))
        cuts = (
            [range(at, min(at + step, length)) for at in range(0, length, step)]
            for length, step in ((problem.slabs, depth), (lines.length, height), (columns.length, width))
        )
        return itertools.starmap(_Tile, itertools.product(*cuts))

    def _window(self, tile: _Tile) -> Window:
        height, width = self._problem.lines.length, self._problem.columns.length
        start = (tile.slabs.start * height + tile.lines.start) * width + tile.columns.start
        return Window(start, (len(tile.slabs) * len(tile.lines), len(tile.columns)), pitch=width)


def _widened(part: range, axis: Axis) -> range:
    """By what the gradient reaches: the windows of all cells whose windows hold one of these."""
    reach = axis.window - 1
    return range(max(0, part.start - reach), min(axis.length, part.stop + reach))


REFERENCE = LrnReference
