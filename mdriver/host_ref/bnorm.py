"""Batch normalisation in float64. docs/verification.md derives the error bounds."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.core.tensor import FP32
from mdriver.host_ref.lib import activation
from mdriver.host_ref.lib.bands import Band, for_each_band
from mdriver.host_ref.lib.data import Array, Distribution
from mdriver.host_ref.lib.normalise import DRIFT, Statistics, affine, sum_scale
from mdriver.host_ref.lib.reference import ULP, Expect, Memory, Reference, Window, rounding_unit
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.bnorm import EPSILON, MOMENTUM, BatchNorm

# Half-widths of the channels of x, in turn. Narrow ones make eps matter, so the first is one: it may be alone.
_SPREADS = (1 / 8, 1.0, 1 / 32, 1 / 2, 1 / 16, 1 / 4)
_KINK_CHAIN = 4096  # dy is cleared near kinks as if the chain were at least this long, so that solvers get equal data


class BatchNormReference(Reference):
    def __init__(self, problem: BatchNorm, conditions: Conditions) -> None:
        self._problem = problem
        self._act = problem.activation
        self.rms_limit = 1e-4 if problem.types.data == FP32 else 2e-3

    def ill_conditioned(self, chain: int) -> str | None:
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

    def prepare(self, memory: Memory, workers: Workers, chain: int) -> None:
        def prepare_band(band: Band) -> None:
            if self._problem.saved:
                statistics = self._batch_statistics(band)
                memory.write("saved_mean", band.channel_window, statistics.mean)
                memory.write("saved_inv", band.channel_window, statistics.inv)
            if activation.kinks(self._act):
                self._clear_dy_near_kinks(band, 2 * rounding_unit(max(chain, _KINK_CHAIN), DRIFT))

        if self._problem.pass_name == "bwd":
            for_each_band(memory, workers, self._problem.view, prepare_band)

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        compute_band = self._backward if self._problem.pass_name == "bwd" else self._forward
        unit = rounding_unit(max(chains.values()), DRIFT)  # all outputs come from the same sums
        for_each_band(memory, workers, self._problem.view, lambda band: compute_band(band, unit, expect))

    def _statistics(self, band: Band) -> Statistics:
        problem = self._problem
        if problem.pass_name == "bwd" and problem.saved:
            return Statistics.given(band.per_channel("saved_mean"), band.per_channel("saved_inv"))
        if problem.reduces:
            return self._batch_statistics(band)
        inv = (
            band.per_channel("est_inv") if problem.inverse_variance else (band.per_channel("est_var") + EPSILON) ** -0.5
        )
        return Statistics.given(band.per_channel("est_mean"), inv)

    def _batch_statistics(self, band: Band) -> Statistics:
        pivot = band.read("x", next(band.windows()))[:1, :, :1].copy()
        return Statistics.of(band, lambda window: band.read("x", window), pivot, self._problem.view.values, EPSILON)

    def _forward(self, band: Band, unit: float, expect: Expect) -> None:
        statistics = self._statistics(band)
        gamma, beta = band.per_channel("scale"), band.per_channel("bias")

        def output(window: Window) -> None:
            v, v_error = affine(*statistics.normalised(band.read("x", window)), gamma, beta, unit)
            expect("y", window, *activation.value_and_error(self._act, v, v_error))

        def running(name: str, batch: Array, batch_scale: Array) -> None:
            kept = (1 - MOMENTUM) * band.per_channel(f"old_{name}")
            error = 8 * ULP * np.abs(kept) + MOMENTUM * unit * batch_scale
            expect(name, band.channel_window, kept + MOMENTUM * batch, error)

        band.each(output)
        if self._problem.saved:
            expect("saved_mean", band.channel_window, statistics.mean, unit * statistics.mean_scale)
            expect("saved_inv", band.channel_window, statistics.inv, unit * statistics.growth * statistics.inv)
        if self._problem.running and statistics.variance is not None and statistics.variance_scale is not None:
            unbiased = self._problem.terms / (self._problem.terms - 1)
            running("running_mean", statistics.mean, statistics.mean_scale)
            running("running_var", unbiased * statistics.variance, unbiased * statistics.variance_scale)

    def _backward(self, band: Band, unit: float, expect: Expect) -> None:
        statistics, count = self._statistics(band), self._problem.view.values
        gamma = band.per_channel("scale")
        beta = band.per_channel("bias") if self._act else None

        def terms(window: Window) -> tuple[Array, Array, Array, Array | None]:
            """xh, its scale, g, and the signed scale of what the activation's slope adds to the error of g."""
            xh, xh_scale = statistics.normalised(band.read("x", window))
            dy = band.read("dy", window)
            if beta is None:
                return xh, xh_scale, dy, None
            slope, slope_error = activation.slope_and_error(self._act, *affine(xh, xh_scale, gamma, beta, unit))
            return xh, xh_scale, dy * slope, dy * slope_error / unit

        def sums(window: Window) -> list[Array]:
            xh, _, g, h = terms(window)
            summed = [g, g * xh] if h is None else [g, g * xh, h, h * xh]
            return band.sums_and_squares(summed)

        totals = band.add_up(sums)
        dbias, dscale = totals[0], totals[2]
        dbias_scale, product_scale, *slope_scales = map(sum_scale, totals[::2], totals[1::2])
        dscale_scale = statistics.growth * product_scale + np.abs(statistics.inv) * statistics.mean_scale * dbias_scale
        if slope_scales:
            dbias_scale, dscale_scale = dbias_scale + slope_scales[0], dscale_scale + slope_scales[1]
        gain = gamma * statistics.inv

        def gradient(window: Window) -> None:
            xh, xh_scale, g, h = terms(window)
            dx = gain * (g - dbias / count - xh * (dscale / count))
            inner_scale = np.abs(g) + np.abs(xh) * (dscale_scale / count) + xh_scale * (np.abs(dscale) / count)
            inner_scale += dbias_scale / count if h is None else dbias_scale / count + np.abs(h)
            expect("dx", window, dx, np.abs(dx) * (unit * statistics.growth) + inner_scale * (unit * np.abs(gain)))

        band.each(gradient)
        expect("dscale", band.channel_window, dscale, unit * dscale_scale)
        expect("dbias", band.channel_window, dbias, unit * dbias_scale)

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
