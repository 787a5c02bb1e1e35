"""Batch normalisation in float64. docs/verification.md derives the error bounds."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.core.solver import Trait
from mdriver.core.tensor import FP32, Tensor
from mdriver.host_ref.lib import activation, statistics_data
from mdriver.host_ref.lib.bands import Band, for_each_band
from mdriver.host_ref.lib.bounds import ANY, ULP, Arithmetic, one_sign_drift
from mdriver.host_ref.lib.data import Array, Distribution, SumLayout
from mdriver.host_ref.lib.normalise import Statistics, affine, put_off
from mdriver.host_ref.lib.probe_data import ProbeData, large, narrow_overflow
from mdriver.host_ref.lib.reference import Expect, Memory, Reference, Window
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.bnorm import EPSILON, MOMENTUM, BatchNorm

# Half-widths of the channels of x, in turn. Narrow ones make eps matter, so the first is one: it may be alone.
_SPREADS = (1 / 8, 1.0, 1 / 32, 1 / 2, 1 / 16, 1 / 4)
_SAVED = ("saved_mean", "saved_inv")
_KINK_CHAIN = 4096  # dy is cleared near kinks as if the chain were at least this long, so that solvers get equal data


class BatchNormReference(Reference):
    regroups = True
    scalar_flags = ("-x", "-y", "-z")

    def __init__(self, problem: BatchNorm, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self._problem, self._backward_pass = problem, problem.pass_name == "bwd"
        self._sums_x = problem.reduces and not (self._backward_pass and problem.saved)
        self._layout = SumLayout(1, *problem.view)
        self._act = problem.activation
        self.rms_limit = 1e-4 if problem.types.data == FP32 else 2e-3

    def ill_conditioned(self) -> str | None:
        return activation.why_steep(self._act)

    def distributions(self) -> Mapping[str, Distribution]:
        _, channels, inner = self._problem.view
        x = Distribution(-1, 1, inner=inner, channels=channels, drift=1, centres="x", ladder=_SPREADS)
        variances = tuple(spread**2 / 3 for spread in _SPREADS)
        near_mean = dataclasses.replace(x, low=-0.25, high=0.25, inner=1)
        near_variance = Distribution(0.5, 1.5, channels=channels, ladder=variances)
        near_inv = dataclasses.replace(near_variance, ladder=tuple((v + EPSILON) ** -0.5 for v in variances))
        return {
            "x": x,
            "dy": Distribution(-1, 1, inner=inner, channels=channels, drift=0.25, centres="dy"),
            "scale": Distribution(0.5, 2, either_sign=True),
            "bias": Distribution(0.05, 0.45, either_sign=True),
            "est_mean": near_mean,
            "est_var": near_variance,
            "est_inv": near_inv,
            "old_running_mean": dataclasses.replace(near_mean, low=-1, high=1, drift=0),
            "old_running_var": near_variance,
            # Those of the distribution, until `prepare` puts in those of the sample.
            "saved_mean": dataclasses.replace(near_mean, low=0, high=0),
            "saved_inv": dataclasses.replace(near_inv, low=1, high=1),
        }

    def range_data(self) -> Iterator[ProbeData]:
        types, usual = self._problem.types, self.distributions()
        size = large(types.data)
        powers = {"x": 1, "est_mean": 1, "old_running_mean": 1, "saved_mean": 1, "est_var": 2, "old_running_var": 2}
        factors = {name: size**power for name, power in {**powers, "est_inv": -1, "saved_inv": -1}.items()}
        factors |= {"dy": large(types.gradient), "scale": 16 if self._backward_pass else size}
        inputs = {name: usual[name].times(factor) for name, factor in factors.items()}
        yield ProbeData(f"values up to {2 * size:g}", inputs, overflows_under=narrow_overflow(types.data))
        if self._backward_pass:
            yield statistics_data.large_gradients(types.gradient)

    def offset_data(self) -> Iterator[ProbeData]:
        if self._sums_x:
            yield from statistics_data.offset_data(self._problem.types.data, self._layout, self.chain)

    def terms_data(self) -> Iterator[ProbeData]:
        if self._sums_x:
            yield from statistics_data.sparse_x(self._problem.types.data, self._layout, self.chain)
        if self._backward_pass:
            own_statistics = self._sums_x or Trait.READS_WHEN_BOUND in self.conditions.traits  # which are long sums
            for data in statistics_data.sparse("dy", self._problem.types.gradient, self._layout):
                yield dataclasses.replace(data, terms=None) if own_statistics else data

    def fine_data(self) -> Iterator[ProbeData]:
        if (near := activation.near_zero_results(self._act)) and not self._backward_pass:
            centre, width = near
            inputs = {"scale": Distribution(0.25, 0.5, scale=width), "bias": Distribution(1, 1, scale=centre)}
            yield ProbeData(f"a scale and bias that put the activation's argument near {centre:g}", inputs)

    def non_finite_inputs(self) -> Sequence[Tensor]:
        return self._named("x", "dy")

    def prepare(self, memory: Memory, workers: Workers) -> None:
        def prepare_band(band: Band) -> None:
            if "x" not in self.loaded and self.loaded.intersection(_SAVED):
                self._fit_x_to_statistics(band)
            if self._problem.saved:
                for name, values in zip(_SAVED, put_off(self._batch_statistics(band), self), strict=True):
                    memory.write(name, band.channel_window, values)
            if activation.kinks(self._act):
                self._clear_dy_near_kinks(band, 2 * self._arithmetic(max(self.chain, _KINK_CHAIN)).unit)

        if self._backward_pass:
            self._for_each_band(memory, workers, prepare_band)

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        compute_band = self._backward if self._backward_pass else self._forward
        unit = self._arithmetic(self.chain).unit  # all outputs come from the same sums
        self._for_each_band(memory, workers, lambda band: compute_band(band, unit, expect))

    def _arithmetic(self, chain: int) -> Arithmetic:
        return self.arithmetic(chain, one_sign_drift(chain * self._sums_x))

    def _for_each_band(self, memory: Memory, workers: Workers, visit: Callable[[Band], None]) -> None:
        writes_dy = self._backward_pass and bool(activation.kinks(self._act))
        for_each_band(memory, workers, self.sample, self._problem.view, visit, writes_dy)

    def _statistics(self, band: Band) -> Statistics:
        problem = self._problem
        if self._backward_pass and problem.saved:
            return Statistics.given(*map(band.per_channel, _SAVED))
        if problem.reduces:
            return self._batch_statistics(band)
        inv = (
            band.per_channel("est_inv") if problem.inverse_variance else (band.per_channel("est_var") + EPSILON) ** -0.5
        )
        return Statistics.given(band.per_channel("est_mean"), inv)

    def _batch_statistics(self, band: Band) -> Statistics:
        first, count = band.read("x", next(band.windows()))[:1, :, :1].copy(), self._layout.length
        return Statistics.of(band, lambda window: band.read("x", window), first, count, EPSILON, self)

    def _forward(self, band: Band, unit: float, expect: Expect) -> None:
        statistics, accuracy = self._statistics(band), activation.Accuracy.in_(self)
        gamma, beta = band.per_channel("scale"), band.per_channel("bias")

        def output(window: Window) -> None:
            v, v_error = affine(*statistics.normalised(band.read("x", window)), gamma, beta, unit)
            expect("y", window, *activation.value_and_error(self._act, v, v_error, accuracy))

        def running(name: str, batch: Array, batch_scale: Array) -> None:
            kept = (1 - MOMENTUM) * band.per_channel(f"old_{name}")
            error = 8 * ULP * np.abs(kept) + MOMENTUM * unit * batch_scale
            expect(name, band.channel_window, kept + MOMENTUM * batch, error)

        band.check(output)
        if self._problem.saved:
            expect("saved_mean", band.channel_window, statistics.mean, unit * statistics.mean_scale)
            expect("saved_inv", band.channel_window, statistics.inv, unit * statistics.growth * statistics.inv)
        if self._problem.running and statistics.variance is not None and statistics.variance_scale is not None:
            unbiased = self._problem.terms / (self._problem.terms - 1)
            running("running_mean", statistics.mean, statistics.mean_scale)
            running("running_var", unbiased * statistics.variance, unbiased * statistics.variance_scale)

    def _backward(self, band: Band, unit: float, expect: Expect) -> None:
        statistics, count = self._statistics(band), self._problem.view.values
        gamma, accuracy = band.per_channel("scale"), activation.Accuracy.in_(self)
        beta = band.per_channel("bias") if self._act else None

        def terms(window: Window) -> tuple[Array, Array, Array, Array | None]:
            """xh, its scale, g, and the signed scale of what the activation's slope adds to the error of g."""
            xh, xh_scale = statistics.normalised(band.read("x", window))
            dy = band.read("dy", window)
            if beta is None:
                return xh, xh_scale, dy, None
            slope, slope_error = activation.slope_and_error(
                self._act, *affine(xh, xh_scale, gamma, beta, unit), accuracy
            )
            return xh, xh_scale, dy * slope, dy * slope_error / unit

        def sums(window: Window) -> list[Array]:
            xh, _, g, h = terms(window)
            summed = [g, g * xh] if h is None else [g, g * xh, h, h * xh]
            return band.sums_and_squares(summed)

        totals = band.add_up(sums)
        dbias, dscale = totals[0], totals[2]
        dbias_scale, product_scale, *slope_scales = map(partial(self.sum_scale, count=count), totals[::2], totals[1::2])
        dscale_scale = statistics.growth * product_scale + np.abs(statistics.inv) * statistics.mean_scale * dbias_scale
        if slope_scales:
            dbias_scale, dscale_scale = dbias_scale + slope_scales[0], dscale_scale + slope_scales[1]
        gain = gamma * statistics.inv
        # A NaN has no slope, and a slope of 0 may select in place of multiplying.
        undefined = ~np.isfinite(product_scale + gamma + (0 if beta is None else beta)) & bool(self._act)
        for factor in (1, 1 / statistics.inv, gain, gain * statistics.inv):  # a kernel may apply inv at any step
            self.hazards.overflow("a sum of gradients", factor * np.maximum(dbias_scale, dscale_scale))
        self.hazards.underflow("the cube of the inverse deviation", statistics.inv**3)

        def expect_if_defined(name: str, window: Window, values: Array, error: Array) -> None:
            expect(name, window, values, np.where(undefined, ANY, error) if undefined.any() else error)

        def gradient(window: Window) -> None:
            xh, xh_scale, g, h = terms(window)
            dx = gain * (g - dbias / count - xh * (dscale / count))
            inner_scale = np.abs(g) + np.abs(xh) * (dscale_scale / count) + xh_scale * (np.abs(dscale) / count)
            inner_scale += dbias_scale / count if h is None else dbias_scale / count + np.abs(h)
            error = np.abs(dx) * (unit * statistics.growth) + inner_scale * (unit * np.abs(gain))
            expect_if_defined("dx", window, dx, error)

        band.check(gradient)
        expect_if_defined("dscale", band.channel_window, dscale, unit * dscale_scale)
        expect_if_defined("dbias", band.channel_window, dbias, unit * dbias_scale)

    def _fit_x_to_statistics(self, band: Band) -> None:
        own = self._batch_statistics(band)
        pairs = zip(_SAVED, (own.mean, own.inv), strict=True)
        mean, inv = (band.per_channel(name) if name in self.loaded else usual for name, usual in pairs)
        band.each(lambda window: band.memory.write("x", window, own.moved(band.read("x", window), mean, inv, EPSILON)))

    def _clear_dy_near_kinks(self, band: Band, unit: float) -> None:
        """There an honest kernel may take either slope, and one such flip would spoil the whole channel."""
        statistics = self._statistics(band)
        gamma, beta = band.per_channel("scale"), band.per_channel("bias")

        def clear(window: Window) -> None:
            v, v_error = affine(*statistics.normalised(band.read("x", window)), gamma, beta, unit)
            near = activation.near_kink(self._act, v, v_error)
            if near.any():
                band.memory.write("dy", window, np.where(near, 0, band.read("dy", window)))

        band.each(clear)


REFERENCE = BatchNormReference
