"""The mean signed error of a narrow output. An element's bound is a whole unit, so it admits any way of rounding."""

import math
import threading
from dataclasses import dataclass, field

import numpy as np

from mdriver.core.allowance import Allowance, Allowances
from mdriver.core.tensor import Tensor
from mdriver.host_ref.lib.bounds import FALSE_ALARMS
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import Share

_LARGEST = 1 / 4  # units in the last place; rounding toward zero has 1/2
_MARGIN = 1 / 16  # units: so near a value of the type or a tie, fp32's own error picks the side
_ROUNDINGS = 4  # units
_ENOUGH = 1024  # elements, with which rounding toward zero cannot pass by luck


def _noise(elements: int) -> float:
    """By Hoeffding's inequality, the mean exceeds its expectation by this much only with a false alarm's chance."""
    return math.sqrt(math.log(2 / FALSE_ALARMS) / (2 * elements))


@dataclass
class Bias:
    """It is gathered a window at a time, from any thread, and over several calls."""

    tensor: Tensor
    rounds_between_steps: bool
    elements: int = 0
    _outward: int = 0  # how many more of them lie further from zero than the nearest value does, than nearer
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def add(self, stored: Array, expected: Array, arithmetic_error: Array) -> None:
        dtype, size = self.tensor.dtype, np.abs(expected)
        noise = _ROUNDINGS if self.rounds_between_steps else _MARGIN
        unit = np.ldexp(dtype.epsilon / 2, np.frexp(size)[1])
        fraction, below = np.modf(size / unit)
        telling = (np.abs(np.abs(fraction - 0.5) - 0.25) < 0.25 - _MARGIN) & (arithmetic_error < noise * unit)
        telling &= (dtype.smallest_normal <= size) & (size < dtype.largest)
        outward = (np.abs(stored.astype(float)) > below * unit)[telling]
        with self._lock:
            self.elements += outward.size
            self._outward += int(np.count_nonzero(outward)) - int(np.count_nonzero(fraction[telling] > 0.5))

    @property
    def wants_more(self) -> bool:
        return 0 < self.elements < _ENOUGH

    def may_conclude(self, most_calls: int) -> bool:
        """Whether it wants more, and so many calls could tell anything."""
        return self.wants_more and _noise(most_calls * self.tensor.count) < 0.5 - _LARGEST

    def nears_enough(self, calls: int, most_calls: int) -> bool:
        """Whether it wants more, and the remaining calls would bring it at least half of what it wants."""
        return self.wants_more and 2 * self.elements * most_calls >= _ENOUGH * calls

    @property
    def conclusive(self) -> bool:
        return not self.elements or _noise(self.elements) < 0.5 - _LARGEST

    def share(self, allowed: Allowances) -> Share:
        """A 16-bit factor that many results have in common moves them all one way, as truncation does."""
        biased = Allowance.TRUNCATION in allowed or Allowance.NARROW_MATH in allowed
        bound = _LARGEST + _noise(self.elements) + 0.5 * biased
        return Share(
            self.tensor.name,
            "mean outward rounding in ulps",
            self._outward / self.elements,
            0.0,
            bound,
        )
