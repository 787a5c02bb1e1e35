"""The input data of a product. docs/ops/gemm.md says what each choice exposes."""

import math
from collections.abc import Mapping
from dataclasses import replace

from mdriver.host_ref.lib.data import Distribution, SumLayout
from mdriver.host_ref.lib.probe_data import ProbeData
from mdriver.host_ref.lib.product_data import Products
from mdriver.host_ref.lib.products import INTEGER_RMS, SMALL_INTEGERS, UNIFORM_RMS, scale_to_fit
from mdriver.ops.gemm import Gemm

_WIDEST_SCALING = 2.0**8  # of an input, either way; it keeps fp16 far from its subnormals


def _power_of_two_near(value: float) -> float:
    return float(2.0 ** math.floor(math.log2(min(max(value, 1 / _WIDEST_SCALING), _WIDEST_SCALING))))


def distributions(problem: Gemm) -> Mapping[str, Distribution]:
    """a and b make up for alpha, so that results neither vanish nor overflow. The old c counts as much as they."""
    alpha, unscaled = abs(problem.alpha) or 1.0, math.sqrt(problem.k) * UNIFORM_RMS**2
    scale = scale_to_fit(problem.dtype, problem.k, UNIFORM_RMS) / alpha
    a = _power_of_two_near(math.sqrt(scale))
    b = _power_of_two_near(scale / a)
    old = _power_of_two_near(alpha * a * b * unscaled / (abs(problem.beta) or 1.0))
    return {name: Distribution(-size, size) for name, size in {"a": a, "b": b, "old_c": old}.items()}


def products_of(problem: Gemm) -> Products:
    return Products(
        ("a", "b"), SumLayout.keeping(problem.b, 2, problem.batches), problem.dtype, problem.k, problem.alpha
    )


def integers(problem: Gemm) -> ProbeData:
    """±1 and ±2, times a power of two of which every sum is a multiple."""
    room = scale_to_fit(problem.dtype, problem.k, 2 * INTEGER_RMS**2 * max(1.0, abs(problem.alpha)))
    quantum = max(room, 2.0**-14)
    inputs = {"a": SMALL_INTEGERS, "b": replace(SMALL_INTEGERS, ladder=(quantum,))}
    return ProbeData("small integers", inputs, exact=True, quantum=quantum, complete=True)
