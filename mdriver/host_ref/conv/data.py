"""A convolution's input data. docs/verification.md says what each choice exposes."""

import functools
from collections.abc import Mapping
from dataclasses import replace

from mdriver.core.tensor import INT8
from mdriver.host_ref.lib.data import Distribution, SumLayout
from mdriver.host_ref.lib.probe_data import ProbeData
from mdriver.host_ref.lib.product_data import Products
from mdriver.host_ref.lib.products import INTEGER_RMS, SMALL_INTEGERS, UNIFORM_RMS, scale_to_fit
from mdriver.ops.conv.problem import Conv


@functools.lru_cache(16)
def _amplitudes(problem: Conv) -> Mapping[str, float]:
    """The same in every pass of a convolution."""
    pixels = max(problem.for_pass(name).terms for name in ("wrw", "bias_bwd"))
    taps = max(problem.for_pass(name).terms for name in ("fwd", "bwd"))
    dtype = problem.dtype
    return {"x": 1.0, "w": scale_to_fit(dtype, taps, UNIFORM_RMS**2), "dy": scale_to_fit(dtype, pixels, UNIFORM_RMS)}


def distributions(problem: Conv, subnormal_share: float, positive: bool) -> Mapping[str, Distribution]:
    def usual(name: str) -> Distribution:
        if positive and not problem.tensor(name).dtype.whole:
            return Distribution(0, 1)
        if name == "b":
            return Distribution(1, 8, either_sign=True)
        if problem.dtype == INT8:
            return Distribution(-128, 128, whole=True)
        amplitude = _amplitudes(problem).get(name, 1.0)
        return Distribution(-amplitude, amplitude, subnormal_share=subnormal_share * (name in ("w", "dy")))

    return {tensor.name: usual(tensor.name) for tensor in problem.tensors}


def products_of(problem: Conv) -> Products:
    """Not for the bias's forward pass, which sums nothing."""
    operands = problem.operands if problem.is_bias else problem.plain.operands
    last, direction = operands[-1], "wrw" if problem.is_bias else problem.plain.direction
    groups = problem.groups if direction == "bwd" and last.memory_order[0] == 0 else 1
    layout = SumLayout.keeping(last, int(direction != "fwd"), groups)
    return Products(tuple(tensor.name for tensor in operands), layout, problem.dtype, problem.terms, problem.alpha)


def integers(problem: Conv) -> ProbeData:
    """±1 and ±2, times a power of two of which every sum is a multiple."""
    *others, last = problem.operands
    quantum = scale_to_fit(problem.result.dtype, problem.terms, INTEGER_RMS ** len(problem.operands))
    quantum = max(quantum, 2 * problem.arithmetic_type(last).tiny)
    scaled = replace(SMALL_INTEGERS, ladder=(quantum,))
    inputs = {**{tensor.name: SMALL_INTEGERS for tensor in others}, last.name: scaled}
    return ProbeData("small integers", inputs, exact=True, quantum=quantum, complete=True)
