"""The two checks that each output must pass: the RMS figure, and a bound on every element."""

import math
import threading
from dataclasses import dataclass, field

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.core.conditions import Coverage
from mdriver.core.tensor import FP16, FP32, FP64, Tensor
from mdriver.harness.record import Check, Element
from mdriver.host_ref.lib.conversion import convert
from mdriver.host_ref.lib.data import Array, rounded
from mdriver.host_ref.lib.reference import Box, Place

_FEW_ELEMENTS = 16
_LONG_CHAIN = 100_000
_LARGEST_FOR_FP32 = 2.0**110  # leaves room for the sums and products on the way


def _squares(values: Array) -> float:
    flat = values.ravel(order="K")
    return float(np.einsum("i,i->", flat, flat))  # not dot: BLAS would start threads of its own


@dataclass
class Comparison:
    """Of one output with its reference, gathered a window at a time from any thread."""

    tensor: Tensor
    coverage: Coverage = Coverage.FULL
    exact: bool = False  # then only the nearest value of the type will do
    selects: bool = False  # this and the next as in `Reference`
    non_finite: bool = False
    _errors: list[float] = field(default_factory=list)  # sums of squares, one for each window
    _roundings: list[float] = field(default_factory=list)  # not for fp32 or fp16, whose own cannot near a limit
    _bounds: list[float] = field(default_factory=list)
    _largest: float = 0.0
    _max_difference: float = 0.0
    _elements: int = 0
    _nonzero: int = 0  # of the expected ones; counted only while they are few
    _wrong: int = 0
    _worst: Element | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def add(self, place: Place, stored: Array, expected: Array, arithmetic_error: Array) -> None:
        dtype = self.tensor.dtype
        error = convert(stored, np.empty_like(expected))
        shown = None
        if self.non_finite and not (finite := np.isfinite(expected)).all():
            # There a match counts as 0 for 0, and anything else as NaN for 0.
            matches = (error == expected) | (np.isnan(error) & np.isnan(expected))
            error = np.where(finite, error, np.where(matches, 0.0, np.nan))
            shown, expected = expected, np.where(finite, expected, 0.0)
            arithmetic_error = np.where(finite, arithmetic_error, dtype.tiny)
        bound = np.abs(expected)
        largest = float(bound.max())
        if largest > _LARGEST_FOR_FP32 and not (self.selects or dtype == FP64):
            raise UsageError(f"{self.tensor.name} reaches {largest:.3g} here, too large to be computed in fp32")
        if largest + arithmetic_error.max() > dtype.largest:
            # Where a result may honestly overflow, infinity counts as the largest finite value.
            beyond = bound + arithmetic_error > dtype.largest
            error[beyond] = np.clip(error[beyond], -dtype.largest, dtype.largest)
            expected, largest = np.clip(expected, -dtype.largest, dtype.largest), min(largest, dtype.largest)
            bound = np.abs(expected)
        rounding = None
        if self.exact or dtype not in (FP32, FP16):
            rounding = expected - rounded(expected, dtype).astype(float)
        if self.selects:
            bound[...] = dtype.tiny
        elif self.exact and rounding is not None:
            bound = np.abs(rounding) + arithmetic_error
        else:
            bound *= dtype.epsilon
            bound += arithmetic_error
            bound += dtype.tiny
        error -= expected
        roundings = 0.0 if rounding is None else _squares(rounding)
        self._gather(place, stored, expected if shown is None else shown, bound, error, largest, roundings)

    def add_sum(self, first: Box, stored: Array, expected: Array, bound: Array) -> None:
        self._gather(first, stored, expected, bound, stored - expected, float(np.abs(expected).max()), 0.0)

    def _gather(
        self, place: Place, stored: Array, expected: Array, bound: Array, error: Array, largest: float, rounding: float
    ) -> None:
        squares = _squares(error), rounding, _squares(bound)
        difference = np.abs(error, out=error).max()
        ratios = np.divide(error, bound, out=error)
        ratio = float(ratios.max())
        wrong = 0 if ratio <= 1 else int(np.count_nonzero(~(ratios <= 1)))
        nonzero = int(np.count_nonzero(expected)) if self._nonzero <= _FEW_ELEMENTS else 0
        worst = None
        if self._worst is None or not ratio < self._worst.ratio:  # locating it is slow, and seldom needed
            position = int(ratios.argmax())  # a NaN counts as the largest
            at = np.unravel_index(position, place.shape)
            if isinstance(place, Box):
                index = tuple(along[int(step)] for along, step in zip(place.ranges, at, strict=True))
            else:
                index = self.tensor.index_of(place.offset_of(position))
            worst = Element(index, float(stored[at]), float(expected[at]), float(bound[at]), ratio)
        with self._lock:
            for parts, part in zip((self._errors, self._roundings, self._bounds), squares, strict=True):
                parts.append(part)
            self._largest = max(self._largest, largest)
            self._max_difference = float(np.maximum(self._max_difference, difference))  # keeps a NaN
            self._elements += expected.size
            self._nonzero += nonzero
            self._wrong += wrong
            self._worst = min(filter(None, (self._worst, worst)), key=_rank)

    def verdict(self, usual_limit: float, user_limit: float | None, chain: int, ill_conditioned: str | None) -> Check:
        if self._worst is None or (self.coverage is Coverage.FULL and self._elements != self.tensor.count):
            raise AssertionError(
                f"the reference gave {self._elements} of {self.tensor.count} values of {self.tensor.name}"
            )
        limit, widened = math.inf, None
        if self.exact or self.coverage is Coverage.CHECKSUM:
            pass  # each element's bound says it all
        elif user_limit is None:
            limit, widened = self._honest_limit(usual_limit, chain, ill_conditioned)
        else:
            limit = user_limit
        rms = self._relative_rms(self._errors)
        passed = rms <= limit and not self._wrong
        figures = rms, limit, widened, self._max_difference
        counts = self._wrong, self._elements
        return Check(self.tensor.name, passed, *figures, self._worst, *counts, self.coverage, self.exact)

    def _relative_rms(self, squares: list[float]) -> float:
        return math.sqrt(math.fsum(squares) / self._elements) / (self._largest or 1.0)

    def _honest_limit(self, usual: float, chain: int, ill_conditioned: str | None) -> tuple[float, str | None]:
        """The usual limit, unless this is one of the cases of docs/verification.md in which rounding can exceed it."""
        dtype = self.tensor.dtype
        limits: list[tuple[float, str | None]] = [(usual, None)]
        if self._largest:
            storage = 1.1 * self._relative_rms(self._roundings) + dtype.tiny / self._largest
            limits += [(storage, f"rounding to {dtype.name}")]
        few = f"{_FEW_ELEMENTS} elements or fewer" if (self._nonzero or self._elements) <= _FEW_ELEMENTS else None
        long = f"a chain of over {_LONG_CHAIN} additions" if chain > _LONG_CHAIN else None
        if reason := few or long or ill_conditioned:
            limits += [(self._relative_rms(self._bounds), reason)]
        return max(limits, key=lambda candidate: candidate[0])


def _rank(element: Element) -> tuple[float, tuple[int, ...]]:
    """Worst first; ties go to the lower index, so that the answer does not depend on the threads' order."""
    return -math.inf if math.isnan(element.ratio) else -element.ratio, element.index
