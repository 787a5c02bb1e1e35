"""activ's data and reference. The formulas are those of the fused activations."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.core.conditions import Conditions
from mdriver.core.solver import Trait
from mdriver.core.tensor import BF16, FP16, FP32, Tensor
from mdriver.host_ref.lib import activation
from mdriver.host_ref.lib.bounds import ANY, shrinking
from mdriver.host_ref.lib.data import Array, Distribution, finite_part, rounded
from mdriver.host_ref.lib.elementwise import ElementwiseReference, Result, widened
from mdriver.host_ref.lib.probe_data import ProbeData, large, narrow_overflow
from mdriver.host_ref.lib.reference import Memory, Window
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.activ import Activ
from mdriver.ops.lib.activation import Kind

_RMS_LIMITS = {FP32: 80 * FP32.epsilon, FP16: 8.2e-3, BF16: 6.56e-2}
_FARTHEST_KINK = 1000  # that the data reaches
_TIE_STEP = 61  # one element in so many lies on a kink
_POLE_GAP = 0.005
_SLOPPIEST = 2.0**-10  # error of a loaded y
_SIZES = (1, 1, 1, 4, 1, 1 / 64, 50)  # at the last a careless exp overflows


class ActivReference(ElementwiseReference):
    scalar_flags = ("-A", "-B", "-G")

    def __init__(self, problem: Activ, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self._problem, self._act = problem, problem.activation
        self._kinks = [kink for kink in activation.kinks(self._act) if abs(kink) <= _FARTHEST_KINK]
        self.rms_limit = _RMS_LIMITS[problem.dtype]
        self.operands = ("dy", "x", "y") if problem.backward else ("x",)

    def ill_conditioned(self) -> str | None:
        return activation.why_steep(self._act)

    def distributions(self) -> Mapping[str, Distribution]:
        ladder: tuple[float, ...] = _SIZES if self._act.kind in activation.WITH_EXP else (1,)
        if (
            self._problem.dtype == FP16
            and self._act.kind == Kind.SOFTPLUS
            and Trait.NARROW_RANGE in self.conditions.traits
        ):
            ladder = ladder[:-1]
        x = Distribution(min([0, *self._kinks]) - 2, max([0, *self._kinks]) + 2, channels=len(ladder), ladder=ladder)
        x = x.times(shrinking(2 * self._act.alpha) if self._act.kind == Kind.LEAKY_RELU else 1)
        return {"x": x, "y": Distribution(-1, 1), "dy": Distribution(0.25, 1, either_sign=True)}

    def range_data(self) -> Iterator[ProbeData]:
        dtype, usual = self._problem.dtype, self.distributions()
        sizes = tuple(large(dtype) ** (step / 4) for step in range(1, 5))
        inputs = {"x": Distribution(-2, 2, channels=len(sizes), ladder=sizes), "dy": usual["dy"].times(2 * sizes[-1])}
        overflows = self._act.kind in (*activation.WITH_EXP, Kind.POWER)
        yield ProbeData(f"values up to {2 * sizes[-1]:g}", inputs, overflows_under=narrow_overflow(dtype) * overflows)

    def fine_data(self) -> Iterator[ProbeData]:
        if (near := activation.near_zero_results(self._act)) and not self._problem.backward:
            centre, width = near
            x = Distribution(centre / width - 1, centre / width + 1, scale=width)
            yield ProbeData(f"x within {width:g} of {centre:g}", {"x": x})
        elif not near and 0 in self._kinks and self._act.kind != Kind.POWER and self._problem.dtype != FP16:
            yield ProbeData("x too near zero for fp16", {"x": Distribution(-1, 1, scale=2.0**-40)})

    def non_finite_inputs(self) -> Sequence[Tensor]:
        return self._named("dy", "x")

    def prepare(self, memory: Memory, workers: Workers) -> None:
        dtype = self._problem.dtype

        def visit(window: Window) -> None:
            (x,) = widened(memory, window, "x")
            if "y" in self.loaded and "x" not in self.loaded:
                memory.write("x", window, self._x_of(*widened(memory, window, "y")))
            elif self._kinks and "x" not in self.loaded:
                self._move_about_kinks(x, window.start)
                memory.write("x", window, x)
            if self._problem.backward:
                memory.write("y", window, rounded(activation.value(self._act, x), dtype))

        workers.run(visit, self.windows(workers))

    def _x_of(self, y: Array) -> Array:
        dtype = self._problem.dtype
        x = np.clip(np.nan_to_num(activation.argument(self._act, y)), -dtype.largest, dtype.largest)
        return rounded(np.where(np.isnan(y), y, x), dtype)

    def check_loaded(self, memory: Memory, workers: Workers) -> None:
        """A kernel may take the slope from either x or y, so they must agree."""
        dtype = self._problem.dtype

        def visit(window: Window) -> None:
            x, y = widened(memory, window, "x", "y")
            x = x if "x" in self.loaded else self._x_of(y).astype(float)
            due = rounded(activation.value(self._act, x), dtype).astype(float)
            if (wrong := np.abs(y - due) > max(8 * dtype.epsilon, _SLOPPIEST) * (1 + np.abs(due))).any():
                why = f"where x = {x[wrong][0]:g} gives {due[wrong][0]:g}" if "x" in self.loaded else "which no x gives"
                raise UsageError(f"y must be this activation's result, and holds {y[wrong][0]:g}, {why}")

        if "y" in self.loaded:
            workers.run(visit, self.windows(workers))

    def _move_about_kinks(self, x: Array, start: int) -> None:
        """Onto those at which the formula leaves no doubt, and off those at which rounding may pick the side."""
        act, dtype = self._act, self._problem.dtype
        if act.kind == Kind.POWER:
            gap = max(_POLE_GAP / abs(act.beta), 4 * dtype.epsilon * abs(self._kinks[0]))
            beside = self._kinks[0] + np.copysign(min(2 * gap, _FARTHEST_KINK), act.beta)
            x[np.abs(x - self._kinks[0]) < gap] = rounded(np.array(beside), dtype)
            return
        for place, kink in enumerate(self._kinks, start=1):
            nearest = float(rounded(np.array(kink), dtype))
            if nearest == kink:
                x[0, (7 * place - start) % _TIE_STEP :: _TIE_STEP] = kink
            else:
                x[x == nearest] = rounded(np.array(nearest - 0.5 - abs(nearest) / 8), dtype)

    def results(self, memory: Memory, window: Window) -> Iterator[Result]:
        act, (x,) = self._act, widened(memory, window, "x")
        accuracy, x_error = activation.Accuracy.in_(self), np.zeros_like(x)
        if not self._problem.backward:
            yield "y", *activation.value_and_error(act, x, x_error, accuracy)
            return
        y, dy = widened(memory, window, "y", "dy")
        slope, error = activation.slope_and_error(act, x, x_error, accuracy)
        if act.kind == Kind.CLIPPED_RELU:
            slope[x == act.alpha] = 0
            if Trait.EITHER_SLOPE_AT_THE_CLIP in self.conditions.traits:
                error[x == act.alpha] = ANY
        error += self._error_through_y(x, y)
        # A NaN has no slope, nor has a y that overflowed. And a slope that may be 0 may select in place of multiplying.
        nonzero = np.abs(slope) > error + FP32.tiny
        undefined = np.isnan(x) | (np.isinf(y) & (act.kind == Kind.POWER)) | ~(np.isfinite(dy) | nonzero)
        self.hazards.overflow("the slope", slope)
        yield "dx", dy * slope, np.where(undefined, ANY, np.abs(dy) * error)

    def _error_through_y(self, x: Array, y: Array) -> Array | float:
        """Of a slope that is taken from the stored y."""
        act, dtype = self._act, self._problem.dtype
        y_error = dtype.epsilon * np.minimum(np.abs(y), dtype.largest) + dtype.tiny
        if "y" in self.loaded:
            y_error += finite_part(np.abs(y - activation.value(act, x)))
        if act.kind == Kind.POWER:
            base = act.alpha + act.beta * x
            return np.where(base > 0, abs(act.gamma * act.beta) * y_error / base, 0)
        if act.kind == Kind.TANH and act.beta:
            return np.asarray(2 * abs(act.alpha / act.beta) * np.minimum(np.abs(y), abs(act.beta)) * y_error)
        if act.kind == Kind.ELU:
            return np.asarray(y_error * (x <= 0))
        return y_error if act.kind == Kind.LOGISTIC else 0.0


REFERENCE = ActivReference
