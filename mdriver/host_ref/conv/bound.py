"""How far a convolution's results may stray. docs/verification.md derives that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mdriver.core.plan import Magnification
from mdriver.core.problem import Problem
from mdriver.core.tensor import FP32
from mdriver.host_ref.lib.bounds import ULP, Arithmetic
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.probe_data import ProbeData
from mdriver.ops.conv.problem import Conv

_LARGEST_SUM = 6  # on random data, in standard deviations
_TF32_ERROR = 2 * 2.0**-10  # of a product whose factors are truncated
_TRANSFORMS = 48  # additions, which a sparse sum has too
_ONE_TAP = 5  # a single tap's magnification is at most so many times that of a whole filter


def any_winograd(problem: Conv) -> Magnification:
    """For a plan that does not tell its transform: that of the largest patch in common use, 4x4 for a 3x3 filter."""
    return Magnification(typical=8.2, worst=175, reach=(5,) * len(problem.axes))


def admits_zeros(magnification: Magnification | None, problem: Problem) -> bool:
    """Whether the rounding of stored tiles may be as large as the results."""
    if not (magnification and magnification.stored and isinstance(problem, Conv) and problem.dtype.size == 2):
        return False
    return 3 * problem.dtype.epsilon * magnification.typical >= 1 / 2


@dataclass(frozen=True)
class Bound:
    problem: Conv
    data: ProbeData
    arithmetic: Arithmetic
    term_rms: float
    magnification: Magnification | None  # if one is allowed

    @property
    def _deviation(self) -> float:
        """Of a sum."""
        return math.sqrt(min(self.problem.terms, self.data.terms or math.inf)) * self.term_rms

    @property
    def _unit(self) -> float:
        arithmetic = self.arithmetic
        if self.magnification and self.data.terms:
            arithmetic = replace(arithmetic, chain=arithmetic.chain + _TRANSFORMS)
        return arithmetic.unit + _TF32_ERROR * (self.problem.tf32 and not self.data.exact)

    @property
    def _typical(self) -> float:
        return self.magnification.typical * (_ONE_TAP if self.data.terms else 1) if self.magnification else 1

    @property
    def slack(self) -> float:
        """How far a magnified sum of integers may stray."""
        if not (self.magnification and self.data.exact):
            return 0.0
        return (self._unit - self.arithmetic.narrow_math) * self._deviation * (_LARGEST_SUM + 2 * self._typical)

    def error(self, size: Array, planes: Sequence[Array], old_size: Array) -> Array:
        """`size` is that of the sums. For irregular data, `planes` are the sums of the terms' sizes and losses."""
        problem, dtype = self.problem, self.problem.result.dtype
        if problem.dtype.whole:
            return np.full_like(size, 0.5 * (problem.blends or problem.is_bias))
        if planes:
            scale, *flushed = planes
            error = sum(
                map(np.abs, flushed), start=self._unit * (self.magnification.worst if self.magnification else 1) * scale
            )
        elif self.data.exact:
            scale, error = size + 2 * self._deviation, np.full_like(size, self.slack or self.data.quantum / 4)
        else:
            scale = size + 2 * self._deviation
            error = self._unit * (size + 2 * self._typical * self._deviation if self.magnification else scale)
        if not (self.data.exact and self.data.terms) or problem.blends:  # else the type holds every partial sum
            error += self.arithmetic.narrow_sums(scale, dtype)
            if self.data.exact and self.arithmetic.narrow_math:
                error += self.arithmetic.narrow_math * scale
            if self.magnification and dtype.size == 2:  # the transformed operands are rounded to the type
                error += 3 * dtype.epsilon * scale * (self.magnification.typical if self.magnification.stored else 1)
        if problem.blends:
            blending = (2 * ULP + self.arithmetic.narrow_math) * old_size + self.arithmetic.narrow_sums(old_size, dtype)
            error = abs(problem.alpha) * error + abs(problem.beta) * blending + FP32.tiny
        return error

    def of_results(self, size: Array, old_size: Array) -> Array:
        """Of results of this size, their rounding included. It is for a checksum, which sums many of them."""
        problem, dtype = self.problem, self.problem.result.dtype
        rounding = dtype.epsilon * size + dtype.tiny + 0.5 * (dtype.whole and problem.blends)
        sum_size = (size + abs(problem.beta) * old_size) / (abs(problem.alpha) or 1) if problem.blends else size
        error = self.error(sum_size, [], old_size)
        if self.data.exact:  # the type holds small multiples of the quantum as they are
            rounding = rounding if problem.blends else rounding * (size >= 2 * self.data.quantum / dtype.epsilon)
            error -= 0 if self.slack else abs(problem.alpha) * self.data.quantum / 4
        return np.asarray(rounding + error)
