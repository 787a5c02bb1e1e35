"""What an op tells a probe: the data for one call, and what its bound must know of that."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from mdriver.core.allowance import Allowance, Allowances
from mdriver.core.problem import Problem
from mdriver.core.tensor import FP16, DType
from mdriver.host_ref.lib.data import Distribution


@dataclass(frozen=True)
class ProbeData:
    what: str  # completes "it was called on ..."
    inputs: Mapping[str, Distribution] = field(default_factory=dict)  # in place of the usual ones
    planted: Mapping[str, Mapping[int, float]] = field(default_factory=dict)  # by input, and index in logical order
    terms: int | None = None  # the most in a sum that are not zero
    drift: float = 0.0  # the least that the bound must reckon with
    least_unit: float = 0.0  # of the bound, where the data is harsh and the mistake sought is gross
    exact: bool = False  # it leaves nothing to round but the result
    quantum: float = 0.0  # of exact sums, the smallest term
    complete: bool = False  # it is checked as thoroughly as the first call, however large the problem
    overflows_under: Allowances = ()  # an intermediate value of every result does then, so nothing can be expected
    only_under: Allowance | None = None  # there is no call unless an earlier one has needed this
    problem: Problem | None = None  # for a call of the same tensors with another parameter
    inconclusive: str = ""  # why no data separates right from wrong here; then there is no call


ZERO_FACTORS = 1 / 8  # the usual `zero_share`
USUAL = ProbeData("the usual data")


def large(dtype: DType) -> float:
    """A factor that takes values below 2 to the end of fp16's range, and in a wider type beyond it."""
    return 30000.0 if dtype == FP16 else 2.0**20


def narrow_overflow(dtype: DType, *others: Allowance) -> Allowances:
    """For `overflows_under`, where an intermediate value exceeds 65504."""
    return (Allowance.NARROW_MATH, *others) if dtype == FP16 else ()


def near_ties(dtype: DType, levels: int = 16) -> Distribution:
    """Values that differ in their last digits alone."""
    return Distribution(1, 1 + max(2.0**-23, dtype.epsilon) * 2 ** math.ceil(math.log2(levels)))
