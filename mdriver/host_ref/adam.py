"""The data and reference of adam and transformersadamw. Every part of the state is checked."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from mdriver.core.conditions import Conditions
from mdriver.core.tensor import BF16, FP16, FP32
from mdriver.host_ref.lib.bounds import ULP
from mdriver.host_ref.lib.data import ZEROS, Distribution
from mdriver.host_ref.lib.elementwise import ElementwiseReference, Result, widened
from mdriver.host_ref.lib.probe_data import ProbeData, large, narrow_overflow
from mdriver.host_ref.lib.reference import Memory, Window
from mdriver.ops.lib.optimiser import Optimiser

_RMS_LIMITS = {FP32: 5e-5, FP16: 1e-3, BF16: 8e-3}
_LARGEST_SCALED = 2**15  # of dw
_SECOND_MOMENTS = (2**-10, 2**-7, 2**-12, 2**-1, 2**-10)  # most are so small that a new square shows beside them
_PARAMETERS = (1, 4, 1, 32, 1, 1, 1024)  # in typical updates
_AS_LERP = 2 * ULP  # g + beta (m - g) rounds a difference as large as g
_SCALAR = Window(0, (1, 1))


def _inputs(problem: Optimiser) -> dict[str, Distribution]:
    """Most parameters are no larger than their update, or 16 bits would round that away."""
    signed, size = Distribution(0.25, 1, either_sign=True), min(1, _LARGEST_SCALED / problem.scale)
    v = Distribution(0.25, 1, channels=len(_SECOND_MOMENTS), ladder=_SECOND_MOMENTS, scale=size**2)
    update = abs(problem.update.step_size) * size / (2 * size * _SECOND_MOMENTS[0] ** 0.5 + problem.update.eps)
    update = min(max(update, 2.0 ** (-12 if problem.dtype == FP16 else -60)), 32)
    return {
        "dw": signed.times(size * problem.scale),
        "scale": Distribution(problem.scale, problem.scale, whole=True),
        "found_inf": _switch(problem.found_inf),
        "old_w": replace(signed, channels=len(_PARAMETERS), ladder=_PARAMETERS, scale=update),
        "old_m": signed.times(size),
        "old_v": v,
        "old_vmax": replace(v, high=2),
    }


def _switch(on: bool) -> Distribution:
    return Distribution(on, on, whole=True)


class AdamReference(ElementwiseReference):
    regroups = True
    scalar_flags = ("-l", "-e", "-W")

    def __init__(self, problem: Optimiser, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self._problem, self.rms_limit = problem, _RMS_LIMITS[problem.dtype]

    def distributions(self) -> Mapping[str, Distribution]:
        return _inputs(self._problem)

    def range_data(self) -> Iterator[ProbeData]:
        problem, signed = self._problem, Distribution(0.25, 2, either_sign=True)
        size = large(self._tensors["dw"].dtype)
        inputs = {"dw": signed.times(size), "old_w": signed.times(large(problem.dtype)), "old_m": signed.times(size)}
        inputs["scale"] = Distribution(96, 96, whole=True)
        yield ProbeData(f"values up to {2 * size:g}", inputs, overflows_under=narrow_overflow(problem.dtype))
        if problem.amp:
            yield ProbeData(
                f"found_inf set to {not problem.found_inf:d}", {"found_inf": _switch(not problem.found_inf)}
            )

    def terms_data(self) -> Iterator[ProbeData]:
        """With the usual numbers, eps, the weight decay and beta2 are too small to show in most types."""
        problem = self._problem
        decay = 0.5 * bool(problem.weight_decay)
        other = replace(
            problem, lr=0.5, beta1=0.625, beta2=0.75, eps=0.125, weight_decay=decay, step=2, found_inf=False
        )
        yield ProbeData(f"the larger terms of {other.command}", _inputs(other), problem=other)

    def fine_data(self) -> Iterator[ProbeData]:
        dw = replace(self.distributions()["dw"], zero_share=0.25)
        inputs = {"dw": dw, **dict.fromkeys(("old_m", "old_v", "old_vmax"), ZEROS)}
        yield ProbeData(
            "moments of zero, as in a first step", inputs, overflows_under=narrow_overflow(self._problem.dtype)
        )

    def results(self, memory: Memory, window: Window) -> Iterator[Result]:
        problem = self.data.problem or self._problem
        assert isinstance(problem, Optimiser)
        old = dict(zip(problem.state, widened(memory, window, *(f"old_{name}" for name in problem.state)), strict=True))
        scale, found_inf = widened(memory, _SCALAR, "scale", "found_inf") if problem.amp else (1, 0)
        if found_inf:
            yield from ((name, values, np.zeros(())) for name, values in old.items())
            return
        (sign, penalty, keep, step_size, eps), arithmetic = problem.update, self.arithmetic(1)
        unit, underflow = 4 * ULP + arithmetic.narrow_math, arithmetic.underflow
        g, decay = sign * widened(memory, window, "dw")[0] / scale, penalty * old["w"] if penalty else 0.0
        g, g_size = g + decay, np.abs(g) + np.abs(decay)
        self.hazards.overflow("the gradient's square", g_size**2)

        m = problem.beta1 * old["m"] + (1 - problem.beta1) * g
        m_error = unit * (np.abs(old["m"]) + (1 - problem.beta1) * g_size) + _AS_LERP * g_size + underflow
        v = problem.beta2 * old["v"] + (1 - problem.beta2) * g * g
        v_error = 2 * unit * (np.abs(old["v"]) + (1 - problem.beta2) * g_size**2) + _AS_LERP * g_size**2 + underflow
        yield from (("m", m, m_error), ("v", v, v_error))
        if problem.amsgrad:
            yield "vmax", (v := np.maximum(old["vmax"], v)), v_error

        divisor, least = np.sqrt(v) + eps, np.sqrt(np.maximum(v - v_error, 0)) + eps
        update, kept = step_size * m / divisor, keep * old["w"]
        # A kernel may take 1 - beta^step in fp32, which cancels.
        cancelling = 4 * ULP * sum((1 - correction) / correction for correction in problem.bias_corrections)
        error = abs(step_size) * ((np.abs(m) + m_error) / least - np.abs(m) / divisor)
        error += (2 * unit + cancelling) * np.abs(update) + unit * (1 + abs(1 - keep)) * np.abs(old["w"])
        yield "w", kept - update, error


REFERENCE = AdamReference
