"""How far honest arithmetic may stray, strictly and under allowances. docs/verification.md derives it."""

import math
from dataclasses import dataclass

import numpy as np

from mdriver.core.allowance import Allowance, Allowances
from mdriver.core.plan import NOT_DECLARED, Narrowing
from mdriver.core.tensor import BF16, FP16, FP32, DType
from mdriver.host_ref.lib.data import Array

ULP = 2.0**-24
# How a sum's error grows with each addition, in ULP.
ROUNDING_DRIFT = 1 / 32  # where every addition rounds to the nearest, on data of either sign
TRUNCATING_DRIFT = 1 / 2  # matrix units truncate
WORST_DRIFT = 1.0  # every addition errs in one direction, as on constant data, or after a large term

LARGEST_FOR_FP32 = 2.0**110  # leaves room for the sums and products on the way

USUAL_RMS_LIMITS = {FP32: 1.5e-6, FP16: 8.2e-3, BF16: 6.56e-2}  # the original's

FALSE_ALARMS = 1e-9  # the most that a statistical check fails a right kernel

ANY = 1e250  # as an error: any result is right there, even NaN. It is finite, to tell it from one that an input spoilt


def admits_any(error: Array) -> Array:
    """Also after the error has been scaled."""
    return np.asarray((error > 1e150) & (error < np.inf))


def shrinking(size: float) -> float:
    """The power of two, at most 1, by which data must shrink for a few terms of this size to add up within fp32."""
    return 2.0 ** min(0, 126 - math.frexp(size)[1])


def sum_scale(total: Array, squares: Array) -> Array:
    """Z: the size that a sum's partial sums reach, if its terms come in no special order."""
    return np.asarray(np.abs(total) + 2 * np.sqrt(squares))


def blocked_chain(terms: int) -> int:
    """A chain whose worst case covers a sum of so many terms in blocks, and in sequence if they round at random."""
    return min(terms, max(256, 4 * math.isqrt(terms)))


def sorted_scale(total: Array, squares: Array, sizes: Array, chain: int) -> Array:
    """Z for loaded terms, whose `sizes` have this sum. If sorted by sign, their partial sums reach half of that.

    To take a long chain as leaning one way there too would admit zeros, so this part counts as summed in blocks.
    """
    return np.asarray(np.maximum(sum_scale(total, squares), sizes / 2 * (blocked_chain(chain) / chain if chain else 1)))


def one_sign_drift(chain: int) -> float:
    """Terms of one sign round alike once the sum's last digit nears their spread."""
    return min(WORST_DRIFT, max(ROUNDING_DRIFT, chain * 2.0**-21))


@dataclass(frozen=True)
class Arithmetic:
    """Of a kernel that makes `chain` additions in a row. `narrow` is its tensors' 16-bit type, if they have one."""

    chain: int
    drift: float = ROUNDING_DRIFT
    allowed: Allowances = ()
    narrow: DType | None = None
    least_unit: float = 0.0
    narrowing: Narrowing = NOT_DECLARED

    @property
    def unit(self) -> float:
        """The error allowed for each unit of a result's scale."""
        return max(ULP * self._roundings(self.chain) + self.narrow_math, self.least_unit)

    def _roundings(self, chain: int) -> float:
        return 8 + 4 * math.sqrt(chain) + self.drift * chain

    @property
    def narrow_math(self) -> float:
        """Its part of the unit: four roundings, or those of a sum in that type."""
        if not (self.narrow and Allowance.NARROW_MATH in self.allowed):
            return 0.0
        chain = min(self.chain, self.narrowing.chain)
        return self.narrow.epsilon / 2 * (self._roundings(chain) if chain else 4)

    @property
    def underflow(self) -> float:
        """What an intermediate value may lose however small it is."""
        return self.narrow.tiny if self.narrow and self.narrow_math else 0.0

    def narrow_sums(self, scale: Array, dtype: DType) -> Array | float:
        """The further error of a sum that is an output of this type."""
        if dtype.size != 2 or Allowance.NARROW_SUMS not in self.allowed:
            return 0.0
        return math.sqrt(min(self.chain, self.narrowing.parts or self.chain)) * (
            0.75 * dtype.epsilon * scale + dtype.tiny
        )
