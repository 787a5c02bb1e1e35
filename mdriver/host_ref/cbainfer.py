"""Fused inference in float64. docs/ops/CBAInfer.md derives the error bound."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mdriver.core.conditions import Conditions, Coverage
from mdriver.core.plan import Chains
from mdriver.core.tensor import BF16, FP16, FP32, Tensor
from mdriver.host_ref.conv import ConvReference
from mdriver.host_ref.conv.data import products_of
from mdriver.host_ref.lib import activation
from mdriver.host_ref.lib.bands import Band, for_each_band
from mdriver.host_ref.lib.bounds import ANY, admits_any
from mdriver.host_ref.lib.boxes import read_box
from mdriver.host_ref.lib.data import Array, Distribution
from mdriver.host_ref.lib.probe_data import ZERO_FACTORS, ProbeData, large, narrow_overflow
from mdriver.host_ref.lib.reference import Box, Expect, Memory, Place, Reference, Window, pieces
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.cbainfer import Fusion
from mdriver.ops.conv import Conv
from mdriver.ops.lib.activation import Kind
from mdriver.ops.lib.epilogue import EPSILON

_RMS_LIMITS = {FP32: 80 * FP32.epsilon, FP16: 8.2e-3, BF16: 6.56e-2}
_WIDEST = 64  # standard deviation of what the activation gets
# Of the statistics in turn. The scale follows it, so that all results have one size. `prepare` shrinks the first.
_DEVIATIONS = (2.0**-6, 1.0, 1 / 4, 2.0, 1 / 2)
_SHRINKING = 2.0**-4


class FusionReference(Reference):
    regroups = rounds_between_steps = True
    scalar_flags = ("-A", "-B", "-G")

    def __init__(self, problem: Fusion, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self._problem, self._epilogue = problem, problem.epilogue
        self.rms_limit = _RMS_LIMITS[problem.y.dtype]
        self._conv, self._products = None, None
        if isinstance(problem.core, Conv):
            in_full = Conditions(conditions.seed, conditions.loaded, Coverage.FULL)
            self._conv = ConvReference(problem.core.unblended, in_full, own_data=self.distributions())
            self._products, self.zero_share = products_of(problem.core.unblended), ZERO_FACTORS

    def ill_conditioned(self) -> str | None:
        act = self._epilogue.activation
        steep = {
            Kind.TANH: abs(act.alpha) > 1,
            Kind.POWER: True,
            Kind.CLIPPED_RELU: abs(act.alpha) < 1,
            Kind.CLAMP: max(abs(act.alpha), abs(act.beta)) < 1,
        }
        return "an activation that is steep for the size of its results" if steep.get(act.kind) else None

    def distributions(self) -> Mapping[str, Distribution]:
        """Every stage adds about as much as it gets, and the activation's argument lies on both sides of each kink."""
        size = min(_WIDEST, max([1.0, *(abs(kink) / 2 for kink in activation.kinks(self._epilogue.activation))]))
        terms = self._problem.terms
        amplitude = (3 * size / terms**0.5) ** 0.5 if terms else 2 * size
        operand, addend = Distribution(-amplitude, amplitude), Distribution(size / 4, size, either_sign=True)
        laddered = Distribution(0.5, 1.5, channels=len(_DEVIATIONS))
        return {
            **dict.fromkeys(("x", "w"), operand),
            **dict.fromkeys(("b", "est_mean", "bias"), addend),
            "est_var": replace(laddered, ladder=tuple(deviation**2 for deviation in _DEVIATIONS)),
            "scale": replace(laddered, ladder=_DEVIATIONS, either_sign=True),
        }

    def precision_data(self) -> Iterator[ProbeData]:
        if self._products:
            yield from self._products.precision_data()

    def range_data(self) -> Iterator[ProbeData]:
        dtype = self._problem.y.dtype
        every = [ProbeData(f"x up to {2 * large(dtype):g}", {"x": Distribution(-2, 2, scale=large(dtype))})]
        for data in self._products.range_data(self.distributions()) if self._products else every:
            yield replace(data, overflows_under=(*data.overflows_under, *narrow_overflow(dtype)))
        if addends := [tensor.name for tensor in self._named("b", "est_mean", "bias")]:
            values = Distribution(0.25, 1, either_sign=True, scale=large(dtype) / 8)
            what, inputs = f"{', '.join(addends)} up to {values.scale:g}", dict.fromkeys(addends, values)
            yield ProbeData(what, inputs, overflows_under=narrow_overflow(dtype))

    def terms_data(self) -> Iterator[ProbeData]:
        if self._products:
            yield from self._products.sparse_terms()

    def fine_data(self) -> Iterator[ProbeData]:
        """The last stage that adds anything puts the activation's argument in its place."""
        epilogue, usual = self._epilogue, self.distributions()
        if (near := activation.near_zero_results(epilogue.activation)) and (epilogue.normalises or epilogue.biased):
            centre, width = near
            factor, addend = ("scale", "bias") if epilogue.normalises else ("w", "b")
            inputs = {factor: usual[factor].times(width / 16), addend: Distribution(1, 1, scale=centre)}
            yield ProbeData(f"inputs that put the activation's argument near {centre:g}", inputs)

    def non_finite_inputs(self) -> Sequence[Tensor]:
        return self._named("x", "w")

    def prepare(self, memory: Memory, workers: Workers) -> None:
        """Makes a fifth of the variances as small as eps, which is below what can be generated."""

        def shrink(window: Window) -> None:
            for name, factor in (("scale", _SHRINKING), ("est_var", _SHRINKING**2)):
                values = memory.read(name, window)
                values[0, -window.start % len(_DEVIATIONS) :: len(_DEVIATIONS)] *= factor
                memory.write(name, window, values)

        if self._epilogue.normalises and not self.probe:
            workers.run(shrink, pieces(self._tensors["scale"].count))

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        def after_conv(name: str, box: Place, sums: Array, error: Array) -> None:
            assert isinstance(box, Box)
            y, y_error = self._finish(*self._stored(sums, error), lambda name: self._under(box, name, memory))
            expect(name, box, y, np.where(admits_any(error), ANY, y_error) if self.may_meet_non_finite else y_error)

        def without_conv(band: Band) -> None:
            parameters = {tensor.name: band.per_channel(tensor.name) for tensor in self._epilogue.tensors(problem.y)}
            band.check(
                lambda at: expect("y", at, *self._finish(band.read("x", at), np.zeros(()), parameters.__getitem__))
            )

        problem = self._problem
        if self._conv:
            conv = self._conv.for_plan(self.chain, self.magnification).on(self.probe, self.data).allowing(self.allowed)
            conv.sample = self.sample
            conv.compute(memory, workers, chains, after_conv)
        else:
            assert not isinstance(problem.core, Conv)
            for_each_band(memory, workers, self.sample, problem.core.view, without_conv)

    def _under(self, box: Box, name: str, memory: Memory) -> Array:
        """A parameter's values for that box of y."""
        tensor = self._tensors[name]
        own = Box(
            tuple(along if length > 1 else range(1) for along, length in zip(box.ranges, tensor.shape, strict=True))
        )
        return read_box(memory, tensor, own, np.empty(own.shape))

    def _stored(self, v: Array, error: Array, roundings: int = 1) -> tuple[Array, Array]:
        """Between two stages a value may be rounded to the type, as the original's reference and PyTorch do."""
        dtype = self._problem.y.dtype
        return v, error + (np.abs(v) + error) * (roundings * dtype.epsilon / 2) + dtype.tiny

    def _finish(self, v: Array, error: Array, parameter: Callable[[str], Array]) -> tuple[Array, Array]:
        """The terms may be added in any order, so each counts with its own size."""
        epilogue, accuracy = self._epilogue, activation.Accuracy.in_(self)
        if epilogue.biased:
            b = parameter("b")
            v, error = self._stored(v + b, error + accuracy.unit * np.abs(b))
        if epilogue.normalises:
            mean, shift = parameter("est_mean"), parameter("bias")
            gain = parameter("scale") / np.sqrt(parameter("est_var") + EPSILON)
            error = np.abs(gain) * (error + accuracy.unit * (np.abs(v) + np.abs(mean))) + accuracy.unit * np.abs(shift)
            v = (v - mean) * gain + shift
            if self.loaded:  # with an infinite parameter, it depends on the grouping whether that is NaN
                error = np.where(np.isfinite(mean + gain + shift), error, ANY)
        if epilogue.activation:
            v, error = activation.value_and_error(epilogue.activation, *self._stored(v, error, roundings=2), accuracy)
        return v, error


REFERENCE = FusionReference
