"""softmax in float64, and data that needs its maximum. docs/ops/softmax.md explains the data and the bounds."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.core.probe import Probe
from mdriver.core.tensor import FP16, FP32, Tensor
from mdriver.host_ref.lib import statistics_data
from mdriver.host_ref.lib.bounds import ANY, ULP, WORST_DRIFT, one_sign_drift, shrinking
from mdriver.host_ref.lib.data import Array, Distribution, SumLayout
from mdriver.host_ref.lib.probe_data import ProbeData, large, narrow_overflow
from mdriver.host_ref.lib.reference import Expect, Memory, Reference, Window
from mdriver.host_ref.lib.rows import RowBand, for_each_row_band
from mdriver.host_ref.lib.seams import marked, terms_told_apart
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.softmax import Algorithm, Softmax

# The rows of x in turn: half-width, centre, and how much further the peak stands out. The first may be alone.
_KINDS = np.array([(4, 96, 0), (1, 0, 0), (4, -112, 0), (2, 3, 0), (1, -48, 96), (0.25, -1, 0), (64, 0, 0)])
_TAME_KINDS = np.array([(4, 0, 0), (1, 0, 0), (8, -4, 0), (2, 3, 0), (0.25, -1, 0)])
_NEAR_AN_END = 16  # columns, among which a kernel's ragged ends lie

Formula = Callable[[Window], tuple[Array, Array]]  # of a band: a window's results, and their errors


class SoftmaxReference(Reference):
    scalar_flags = ("-A", "-B")

    def __init__(self, problem: Softmax, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self._problem, self._rows = problem, problem.rows
        self._takes_maximum = not problem.backward and problem.algorithm is not Algorithm.FAST
        self.regroups = self.rounds_between_steps = problem.backward
        self.rms_limit = 2e-5 if problem.dtype == FP32 else 4 * problem.dtype.epsilon

    def distributions(self) -> Mapping[str, Distribution]:
        length, unshaped = self._rows.length, Distribution(-1, 1)
        if self._problem.logarithmic:
            mean = min(0.25, 1024 / length)  # so that its sum fits fp16
            dy, y_size, dx_size = Distribution(mean - 1, mean + 1), 4.0, 1.0
        else:
            gain = min(length, 1024)  # against the smallness of y
            dy, y_size, dx_size = Distribution(-gain / 2, gain), max(2**-12, 1 / length), max(2**-12, gain / length)
        sizes, beta = {"old_y": y_size, "old_dx": dx_size}, self._problem.beta
        old = {name: Distribution(-size, size, scale=shrinking(beta * size)) for name, size in sizes.items()}
        return {"x": unshaped, "y": unshaped, "dy": dy, **old}

    def range_data(self) -> Iterator[ProbeData]:
        dtype, rows = self._problem.dtype, self._rows
        if self._takes_maximum:
            far = large(dtype)
            inner, channels = (rows.length, rows.count) if rows.stride == 1 else (1, rows.stride)
            x = Distribution(1, 1 + 2**-12, inner=inner, channels=channels, ladder=(-far, far, -(2.0**14)))
            yield ProbeData(f"rows of x as far out as {-far:g} and {far:g}", {"x": x})
            if self._problem.logarithmic and dtype == FP16:
                x = Distribution(-2, 2, scale=far)
                yield ProbeData("x whose results overflow", {"x": x}, overflows_under=narrow_overflow(dtype))
        elif self._problem.backward:
            dy = self.distributions()["dy"]
            dy = dy.times(large(dtype) / (dy.high if dtype == FP16 else 1))
            yield ProbeData(f"dy up to {dy.high * dy.scale:g}", {"dy": dy}, overflows_under=narrow_overflow(dtype))

    def terms_data(self) -> Iterator[ProbeData]:
        dtype, layout, flat = self._problem.dtype, SumLayout.along(self._rows), Distribution(-1, 1)
        if self._problem.backward:  # y is flat, or a lost term would show only at a peak
            y = Distribution(-2, -1) if self._problem.logarithmic else Distribution(0.125, 0.25)
            yield from statistics_data.sparse("dy", dtype, layout, {"y": y})
            return
        above = math.log(layout.length) + 4  # then the rest hardly counts
        for x in marked(flat, layout, Distribution(above, above + 0.25), terms_told_apart(dtype)):
            overflows_under = narrow_overflow(dtype) * (not self._takes_maximum)
            yield ProbeData(
                "x with peaks at ends and seams", {"x": x}, drift=WORST_DRIFT, overflows_under=overflows_under
            )
        for x in marked(flat, layout, Distribution(128, 160), each=1) if self._takes_maximum else ():
            yield ProbeData("x with one peak, at an end or a seam, that the maximum must find", {"x": x})

    def non_finite_inputs(self) -> Sequence[Tensor]:
        return self._named("x", "dy", "old_y", "old_dx") if self._problem.alpha else ()

    def prepare(self, memory: Memory, workers: Workers) -> None:
        name = "y" if self._problem.backward else "x"
        if name in self.data.inputs:
            return

        def store(band: RowBand) -> None:
            def logits(window: Window) -> Array:
                return self._logits(band, window, band.read(name, window))

            forward = self._forward(band, logits, 0) if self._problem.backward else None
            band.each(lambda window: memory.write(name, window, forward(window)[0] if forward else logits(window)))

        for_each_row_band(memory, workers, self.sample, self._rows, store)

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        chain = chains[self._problem.output]
        problem = self._problem
        unit = self.arithmetic(chain, one_sign_drift(0 if problem.backward else chain)).unit

        def check(band: RowBand) -> None:
            if problem.backward:
                formula = (self._log_backward if problem.logarithmic else self._backward)(band, unit)
            else:
                formula = self._forward(band, lambda window: band.read("x", window), unit)
            band.check(lambda window: expect(problem.output, window, *self._blended(band, window, *formula(window))))

        for_each_row_band(memory, workers, self.sample, self._rows, check)

    def _logits(self, band: RowBand, window: Window, uniform: Array) -> Array:
        """Each row gets a peak that outweighs the rest, so that one element left out of a long sum shows."""
        length, row = self._rows.length, band.numbers
        kinds = _TAME_KINDS if self._problem.algorithm is Algorithm.FAST else _KINDS
        width, centre, lead = np.moveaxis(kinds[row % len(kinds)], -1, 0)
        inset = row // 3 % _NEAR_AN_END
        peak_column = np.choose(row % 3, [length - 1 - inset, inset, row * 40507]) % length
        uniform *= width
        np.copyto(uniform, width + np.log1p(length / (2 * width + 1)) + lead, where=band.columns(window) == peak_column)
        uniform += centre
        if self.probe is Probe.NON_FINITE and not self._problem.backward:  # as attention masks the start of a row
            np.copyto(uniform, -np.inf, where=(row % 4 == 1) & (band.columns(window) < length // 2))
        return uniform

    def _forward(self, band: RowBand, read: Callable[[Window], Array], unit: float) -> Formula:
        peak = band.largest(read)
        (total,) = band.add_up(lambda window: [band.sum(np.exp(read(window) - peak))])
        log_total, narrow = np.log(total), self.arithmetic(1)
        if not self._takes_maximum and self.loaded:
            self.hazards.either("a row's sum of exponentials", np.exp(np.clip(peak + log_total, -200, 200)))

        def formula(window: Window) -> tuple[Array, Array]:
            x = read(window)
            # Beside an infinity the formula gives 0, and with the maximum taken out NaN.
            undefined = np.isposinf(peak) & (x < np.inf) if self.may_meet_non_finite else None
            error = np.abs(x) * (3 * ULP)  # of the exponent
            error += unit + 3 * ULP * (np.abs(peak) + log_total)
            x -= peak + log_total
            if narrow.narrow_math:
                error += narrow.narrow_math * (np.abs(x) + log_total)
            if not self._problem.logarithmic:
                x = np.exp(x, out=x)
                error = x * error + (FP32.tiny + narrow.underflow)
            return x, error if undefined is None else np.where(undefined, ANY, error)

        return formula

    def _backward(self, band: RowBand, unit: float) -> Formula:
        """Each product y dy may be rounded to the type, as PyTorch does on a GPU."""
        rounding, tiny = self._problem.dtype.epsilon / 2, self._problem.dtype.tiny
        narrow_math = self.arithmetic(1).narrow_math

        def sums(window: Window) -> list[Array]:
            products = band.read("y", window) * band.read("dy", window)
            return band.sums_and_squares([products])

        dot, squares = band.add_up(sums)
        dot_error = (unit + rounding) * self.sum_scale(dot, squares, self._rows.length) + tiny * self._rows.length**0.5

        def formula(window: Window) -> tuple[Array, Array]:
            y, dy = band.read("y", window), band.read("dy", window)
            size = np.abs(dy)
            flushed = FP32.tiny * (1 + size + np.abs(dot))
            return y * (dy - dot), np.abs(y) * (
                size * (4 * ULP + rounding + narrow_math) + dot_error
            ) + flushed + tiny / 2

        return formula

    def _log_backward(self, band: RowBand, unit: float) -> Formula:
        total, squares = band.add_up(lambda window: band.sums_and_squares([band.read("dy", window)]))
        scale = self.sum_scale(total, squares, self._rows.length)

        def formula(window: Window) -> tuple[Array, Array]:
            y, dy = band.read("y", window), band.read("dy", window)
            share = np.exp(y)
            return dy - share * total, 2 * ULP * np.abs(dy) + share * scale * (unit + 3 * ULP * np.abs(y))

        return formula

    def _blended(self, band: RowBand, window: Window, result: Array, error: Array) -> tuple[Array, Array]:
        problem = self._problem
        if (problem.alpha, problem.beta) == (1, 0):
            return result, error
        result *= problem.alpha
        old = problem.beta * band.read(f"old_{problem.output}", window) if problem.beta else 0
        for addend in (result, old):
            self.hazards.overflow(f"a term of {problem.output}", addend)
        blending = (2 * ULP + self.arithmetic(1).narrow_math) * (np.abs(result) + np.abs(old))
        return result + old, abs(problem.alpha) * error + np.nan_to_num(blending, posinf=0)


REFERENCE = SoftmaxReference
