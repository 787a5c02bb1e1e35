"""The layer-norm family in float64. docs/verification.md derives the error bounds."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.core.tensor import BF16, FP16, FP32, Tensor
from mdriver.host_ref.lib import statistics_data
from mdriver.host_ref.lib.bands import Band, Region, for_each_band
from mdriver.host_ref.lib.bounds import one_sign_drift
from mdriver.host_ref.lib.data import SMALLEST, Array, Distribution, SumLayout
from mdriver.host_ref.lib.normalise import Statistics, affine, put_off
from mdriver.host_ref.lib.probe_data import ProbeData, large, narrow_overflow
from mdriver.host_ref.lib.reference import Expect, Memory, Reference, Window
from mdriver.host_ref.lib.rows import RowBand, for_each_row_band, per_column_window, per_row_window
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.lib.norm import Norm

# Half-widths of the rows of x, in turn. Narrow ones make eps matter, so the first is one: it may be alone.
_SPREADS = (2**-8, 1.0, 2**-4, 2**-7, 2**-1, 2**-6, 2**-2)
_FEW_ROWS = 16
_RMS_LIMITS = {FP32: 1.5e-6, FP16: 8.2e-3, BF16: 6.56e-2}


class NormReference(Reference):
    regroups = True
    scalar_flags = ("-e",)

    def __init__(self, problem: Norm, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self._problem, self._rows, dtype = problem, problem.rows, problem.dtype
        self._backward_pass = problem.pass_name == "bwd"
        self.zero_share = self._backward_pass / 2  # a NaN in x spoils its whole row, so each column meets several
        self.rms_limit = dtype.epsilon if problem.op == "layernorm" and dtype != FP32 else _RMS_LIMITS[dtype]

    def ill_conditioned(self) -> str | None:
        """There x - mean cancels in some rows, or the terms of dx in all."""
        shortest = 3 if self._problem.centred else int(self._backward_pass)
        return f"rows of length {self._rows.length}" if self._rows.length <= shortest else None

    def distributions(self) -> Mapping[str, Distribution]:
        rows, problem = self._rows, self._problem
        inner, channels = (rows.length, rows.count) if rows.stride == 1 else (1, rows.stride)
        x = Distribution(-1, 1, inner=inner, channels=channels, drift=problem.centred, centres="x", ladder=_SPREADS)
        rstds = tuple((spread**2 / 3 + problem.epsilon) ** -0.5 for spread in _SPREADS)
        return {
            "x": x,
            "x2": dataclasses.replace(x, centres="x2"),
            "dy": Distribution(-1, 1),
            "w": Distribution(0.5, 2, either_sign=True),
            "b": Distribution(0.05, 0.45, either_sign=True),
            # Those of the distribution, until `prepare` puts in those of the sample.
            "mean": dataclasses.replace(x, low=0, high=0, inner=1),
            "rstd": Distribution(1, 1, channels=channels, ladder=rstds),
        }

    def range_data(self) -> Iterator[ProbeData]:
        dtype, usual = self._problem.dtype, self.distributions()
        size = large(dtype) / 2
        factors = {"x": size, "x2": size, "mean": size, "w": 16 if self._backward_pass else 2 * size}
        factors |= {"rstd": 1 / size, "dy": size / (16 * self._rows.count**0.5 if dtype == FP16 else 1)}
        inputs = {name: usual[name].times(factor) for name, factor in factors.items()}
        yield ProbeData(f"values up to {2 * size:g}", inputs, overflows_under=narrow_overflow(dtype))
        if self._backward_pass:
            yield statistics_data.large_gradients(dtype)

    def offset_data(self) -> Iterator[ProbeData]:
        if self._problem.centred and not self._backward_pass:
            yield from statistics_data.offset_data(self._problem.dtype, SumLayout.along(self._rows), self.chain)

    def terms_data(self) -> Iterator[ProbeData]:
        dtype, rows = self._problem.dtype, self._rows
        if not self._backward_pass:
            yield from statistics_data.sparse_x(dtype, SumLayout.along(rows), self.chain, self._problem.centred)
            return
        # While the sums along the rows are sparse, those down the columns are long, and narrow ones stall on one sign.
        yield from statistics_data.sparse("dy", dtype, SumLayout.along(rows), either_sign=True)
        yield from statistics_data.sparse("dy", dtype, SumLayout(1, *dataclasses.astuple(rows)))

    def non_finite_inputs(self) -> Sequence[Tensor]:
        return self._named("x", "x2", "dy")

    def prepare(self, memory: Memory, workers: Workers) -> None:
        def store_statistics(band: RowBand) -> None:
            if "x" not in self.loaded and self.loaded & {"mean", "rstd"}:
                self._fit_x_to_statistics(band)
            mean, rstd = put_off(self._statistics(band), self)
            memory.write("rstd", band.row_window, np.minimum(rstd, self._problem.dtype.largest))
            if self._problem.centred:
                memory.write("mean", band.row_window, mean)

        rows = self._rows
        if not self._backward_pass:
            return
        for_each_row_band(memory, workers, self.sample, rows, store_statistics)
        # With more columns than this, some sum is small by chance.
        if self._problem.dtype != FP32 and rows.count > (4 * rows.length) ** 2 and not self.probe:
            for_each_band(memory, workers, self.sample, dataclasses.astuple(rows), self._keep_dw_small, written=True)

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        rows, sample = self._rows, self.sample
        if not self._backward_pass:  # all outputs come from the same sums
            unit = self.arithmetic(self.chain, one_sign_drift(self.chain)).unit
            for_each_row_band(memory, workers, sample, rows, lambda band: self._forward(band, unit, expect))
            return
        marks = self.inputs["dy"].marks
        along_rows = marks and marks.layout == SumLayout.along(rows)
        dense = self.on(self.probe, dataclasses.replace(self.data, terms=None))
        of_dx, of_dw = (self, dense) if along_rows else (dense, self)
        unit = of_dx.arithmetic(min(chains["dx"], rows.length)).unit
        for_each_row_band(memory, workers, sample, rows, lambda band: self._dx(band, unit, expect))
        shape = dataclasses.astuple(rows)
        for_each_band(memory, workers, sample, shape, lambda band: of_dw._dw_and_db(band, chains, expect))

    def _fit_x_to_statistics(self, band: RowBand) -> None:
        own, epsilon = self._statistics(band), self._problem.epsilon
        pairs = ("mean", own.mean), ("rstd", own.inv)
        mean, rstd = (band.read(name, band.row_window) if name in self.loaded else usual for name, usual in pairs)
        band.each(lambda window: band.memory.write("x", window, own.moved(band.read("x", window), mean, rstd, epsilon)))

    def _keep_dw_small(self, columns: Band) -> None:
        """dw grows as the root of the rows' number, until rounding it to 16 bits would hide a whole row. So dy is
        nudged in the first window, as little as it takes to make dw the size of a sum of a few rows."""

        def xh_and_dy(window: Window) -> tuple[Array, Array]:
            xh, _ = self._stored_statistics(columns, window).normalised(columns.read("x", window))
            return xh, columns.read("dy", window)

        (dw,) = columns.add_up(lambda window: [columns.sum(*xh_and_dy(window))])
        first = next(columns.windows())
        xh, dy = xh_and_dy(first)
        excess = dw * (1 - (_FEW_ROWS / self._rows.count) ** 0.5)
        dy -= xh * (excess / np.maximum(columns.sum(xh, xh), 1))
        columns.memory.write("dy", first, np.where(np.abs(dy) < SMALLEST, SMALLEST, dy))

    def _input(self, band: RowBand, window: Window) -> Array:
        x = band.read("x", window)
        if self._problem.adds:
            x += band.read("x2", window)
        return x

    def _statistics(self, band: RowBand) -> Statistics:
        length, epsilon = self._rows.length, self._problem.epsilon
        if self._problem.centred:
            first = self._input(band, next(band.windows()))[:, :1].copy()
            statistics = Statistics.of(band, lambda window: self._input(band, window), first, length, epsilon, self)
        else:
            (squares,) = band.add_up(lambda window: [band.sum(*[band.read("x", window)] * 2)])
            self.hazards.overflow("a sum of squares", squares, silent=True)
            statistics = Statistics.given(np.zeros_like(squares), 1 / np.sqrt(squares / length + epsilon))
        if np.isinf(statistics.inv).any() and not self.probe:
            raise UsageError("a row's elements are all equal, so with -e 0 its rstd is infinite: give -e a value")
        return statistics

    def _stored_statistics(self, band: Region, window: Window) -> Statistics:
        """Backward is judged on what it is given: in 16 bits that is far from the exact values."""
        rstd = band.read("rstd", per_row_window(self._rows, window))
        mean = band.read("mean", per_row_window(self._rows, window)) if self._problem.centred else np.zeros_like(rstd)
        return Statistics.given(mean, rstd)

    def _parameter(self, name: str, band: RowBand, window: Window) -> Array:
        """w or b, to be broadcast against a window."""
        problem = self._problem
        if not problem.affine or (name == "b" and not problem.centred):
            return np.asarray(float(name == "w"))
        if not problem.groups:
            return band.read(name, per_column_window(self._rows, window))
        # The window is one run of memory, in which the channels go round and round.
        channels, (first, skipped) = problem.shape[1], divmod(window.start, problem.plane)
        planes = np.arange(skipped, skipped + window.shape[0] * window.run) // problem.plane
        first, count = first % channels, min(channels, int(planes[-1]) + 1)
        runs = [(first, min(count, channels - first)), (0, first + count - channels)]
        values = [band.read(name, Window(start, (1, size, 1))).ravel() for start, size in runs if size > 0]
        return np.resize(np.concatenate(values), planes[-1] + 1)[planes].reshape(window.shape)

    def _forward(self, band: RowBand, unit: float, expect: Expect) -> None:
        statistics = self._statistics(band)

        def output(window: Window) -> None:
            w, b = (self._parameter(name, band, window) for name in "wb")
            expect("y", window, *affine(*statistics.normalised(self._input(band, window)), w, b, unit))

        band.check(output)
        expect("rstd", band.row_window, statistics.inv, unit * statistics.growth * statistics.inv)
        if self._problem.centred:
            expect("mean", band.row_window, statistics.mean, unit * statistics.mean_scale)

    def _dx(self, band: RowBand, unit: float, expect: Expect) -> None:
        statistics, length = self._stored_statistics(band, next(band.windows())), self._rows.length

        def terms(window: Window) -> tuple[Array, Array, Array]:
            """xh, its scale, and g."""
            g = band.read("dy", window)
            g *= self._parameter("w", band, window)
            return *statistics.normalised(band.read("x", window)), g

        def sums(window: Window) -> list[Array]:
            xh, _, g = terms(window)
            xh *= g
            return band.sums_and_squares([xh, g])

        sum_g_xh, g_xh_squares, sum_g, g_squares = band.add_up(sums)
        slope, offset = sum_g_xh / length, self._problem.centred * sum_g / length
        offset_scale = self._problem.centred * self.sum_scale(sum_g, g_squares, length) / length
        slope_scale = self.sum_scale(sum_g_xh, g_xh_squares, length) / length
        slope_scale += statistics.inv * statistics.mean_scale * offset_scale
        for factor in (1, 1 / statistics.inv, statistics.inv**3):  # a kernel may apply rstd at any step
            self.hazards.overflow("a sum of gradients", factor * np.sqrt(length * np.maximum(g_squares, g_xh_squares)))
        self.hazards.underflow("the cube of rstd", statistics.inv**3)

        def gradient(window: Window) -> None:
            xh, xh_scale, g = terms(window)
            scale = np.abs(g) + offset_scale + np.abs(xh) * slope_scale + xh_scale * np.abs(slope)
            expect("dx", window, statistics.inv * (g - offset - xh * slope), scale * (unit * statistics.inv))

        band.check(gradient)

    def _dw_and_db(self, columns: Band, chains: Chains, expect: Expect) -> None:
        def expect_sum(name: str, total: Array, scale: Array) -> None:
            arithmetic = self.arithmetic(min(chains[name], self._rows.count))
            error = arithmetic.unit * scale + arithmetic.narrow_sums(scale, self._problem.dtype)
            expect(name, columns.channel_window, total, error)

        def sums(window: Window) -> list[Array]:
            statistics, dy = self._stored_statistics(columns, window), columns.read("dy", window)
            summed = [dy * statistics.normalised(columns.read("x", window))[0]]
            summed += [dy, dy * (statistics.inv * statistics.mean)] if self._problem.centred else []
            return columns.sums_and_squares(summed)

        totals = columns.add_up(sums)
        dw_scale, *centred_scales = map(partial(self.sum_scale, count=self._rows.count), totals[::2], totals[1::2])
        if centred_scales:
            expect_sum("db", totals[2], centred_scales[0])
            dw_scale += centred_scales[1]
        expect_sum("dw", totals[0], dw_scale)


REFERENCE = NormReference
