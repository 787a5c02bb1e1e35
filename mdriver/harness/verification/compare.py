"""The two checks that each output must pass: the RMS figure, and a bound on every element."""

import math
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mdriver.core.allowance import Allowance
from mdriver.core.conditions import Coverage
from mdriver.core.tensor import FP16, FP32, FP64, Tensor
from mdriver.harness.record import Check, Element
from mdriver.harness.verification.where import Where
from mdriver.host_ref.lib.bounds import admits_any
from mdriver.host_ref.lib.conversion import convert
from mdriver.host_ref.lib.data import Array, rounded
from mdriver.host_ref.lib.reference import Box, Place, Reference

_FEW_ELEMENTS = 16
_NARROW = (Allowance.NARROW_SUMS, Allowance.NARROW_MATH)
_NEAR_ZEROS = 0.75  # of the RMS figure that an output of zeros has: no allowance takes the limit beyond that


class Wrong(Exception):
    """Ends a comparison that only has to tell whether anything is wrong."""


class _Norms(NamedTuple):
    """Roots of sums of squares over a window. Those that cannot bear on the limit are left at 0."""

    errors: float
    arithmetic: float = 0.0
    roundings: float = 0.0
    bounds: float = 0.0
    values: float = 0.0


def _norm(values: Array) -> float:
    flat = values.ravel(order="K")
    norm = math.sqrt(np.einsum("i,i->", flat, flat))  # not dot: BLAS would start threads of its own
    if norm == math.inf and (largest := float(np.abs(flat).max())) < math.inf:  # the squares of fp64 data
        return largest * _norm(flat / largest)
    return norm


class Comparison:
    """Of one output with its reference, gathered a window at a time from any thread."""

    def __init__(self, tensor: Tensor, reference: Reference, coverage: Coverage, poison: int, hasty: bool) -> None:
        self.tensor, self._reference, self._coverage, self._hasty = tensor, reference, coverage, hasty
        self._exact = reference.exact
        # On a probe's data each element's bound says it all.
        self._has_rms_limit = not (reference.probe or coverage is Coverage.CHECKSUM)
        widening = [allowance for allowance in reference.allowed if allowance in _NARROW and reference.narrow]
        self._ill_conditioned = reference.ill_conditioned() or "loaded data" * bool(reference.loaded)
        self._widened_by = self._ill_conditioned or ", ".join(widening)
        self._where, self._lock = Where(tensor, poison), threading.Lock()
        self._norms: list[_Norms] = []
        self._largest = self._max_difference = 0.0
        self._elements = self._wrong = self._wrong_finite = 0
        self._nonzero = 0  # of the expected ones; counted only while they are few
        self._worst: Element | None = None
        self.looseness = 0.0  # after the verdict, on loaded data: the bounds' size relative to that of the values

    def add(self, place: Place, stored: Array, exact: Array, arithmetic_error: Array) -> None:
        dtype, reference = self.tensor.dtype, self._reference
        error, expected, bound = convert(stored, np.empty_like(exact)), exact, np.abs(exact)
        largest = float(bound.max())
        if not largest + arithmetic_error.max() <= dtype.largest:  # NaN too
            error, expected, arithmetic_error = self._without_extremes(error, exact, arithmetic_error)
            bound = np.abs(expected)
            largest = min(float(bound.max()), dtype.largest)
        error -= expected
        if reference.selects:
            bound[...] = dtype.tiny
        elif self._exact:
            rounding = np.abs(self._rounding(expected))
            bound = (
                np.where(rounding > 0, dtype.epsilon * bound, 0) if reference.allows(Allowance.TRUNCATION) else rounding
            )
            bound += arithmetic_error + FP64.tiny
        else:
            bound *= dtype.epsilon
            bound += arithmetic_error
            bound += dtype.tiny
        norms = _Norms(_norm(error))
        if self._has_rms_limit:
            widened = self._widened_by or self._nonzero <= _FEW_ELEMENTS
            norms = norms._replace(
                arithmetic=_norm(arithmetic_error),
                roundings=0.0 if dtype in (FP32, FP16) else _norm(self._rounding(expected)),  # far below any limit
                bounds=_norm(bound) if widened else 0.0,
                values=_norm(expected) if reference.allowed or reference.loaded else 0.0,
            )
        self._gather(place, stored, exact, bound, error, largest, norms)

    def add_sum(self, first: Box, stored: Array, expected: Array, bound: Array) -> None:
        error, largest = stored - expected, float(np.abs(expected).max())
        self._gather(first, stored, expected, bound, error, largest, _Norms(_norm(error)))

    def _rounding(self, expected: Array) -> Array:
        dtype = self.tensor.dtype
        within = np.clip(expected, -dtype.largest, dtype.largest)
        return np.asarray(within - convert(rounded(within, dtype), np.empty_like(within)))

    def _refuse_overflow(self, found: Array, size: Array, error: Array) -> None:
        """Where the first inputs take a result beyond fp32, or its bound so far that an infinity would pass."""
        name, dtype, reference = self.tensor.name, self.tensor.dtype, self._reference
        beyond = ~(size <= FP32.largest) & (np.isfinite(size) | reference.has_finite_inputs)
        if dtype != FP64 and beyond.any():
            reaches = f"reaches {largest:.3g}" if (largest := size[beyond].max()) < np.inf else "overflows"
            raise reference.refusal(f"{name} {reaches}, too large to be computed in fp32")
        unbounded = (size <= dtype.largest) & (error - (dtype.largest - size) > dtype.largest / 4 * dtype.epsilon)
        if not (reference.has_finite_inputs or dtype == FP64):  # a NaN or an infinity among them may leave a choice
            unbounded &= ~admits_any(error)
        if (
            not reference.selects
            and (unbounded & (np.isinf(found) | np.isnan(found) & (admits_any(error) | np.isinf(error)))).any()
        ):
            raise reference.refusal(f"the rounding errors of {name} can exceed the range of {dtype.name}")

    def _without_extremes(self, found: Array, expected: Array, error: Array) -> tuple[Array, Array, Array]:
        """The same three, with 0 for 0 where a NaN or an infinity is right, and NaN for 0 where one is missing."""
        dtype, reference = self.tensor.dtype, self._reference
        finite, size = np.isfinite(expected), np.abs(expected)
        right = (admits_any(error) & (dtype != FP64)) | (finite & np.isposinf(error))
        if dtype != FP64:
            reference.hazards.overflow(self.tensor.name, size[size > FP32.largest])
        if not reference.probe:
            self._refuse_overflow(found, size, error)
        saturates = reference.allows(Allowance.SATURATION)
        alike = (
            ~np.isfinite(found)
            if reference.regroups or dtype.size == 1
            else (found == expected) | np.isnan(found) & np.isnan(expected)
        )
        right |= ~finite & (alike | saturates & (np.abs(found) == dtype.largest))
        if reference.allows(Allowance.LOOSE_NAN):
            right |= np.isnan(expected)
        settled = right | ~finite
        found = np.where(settled, np.where(right, 0.0, np.nan), found)
        expected, error = np.where(settled, 0.0, expected), np.where(settled | np.isnan(error), 0.0, error)

        # Where a result may honestly overflow, infinity counts as the largest finite value. That value will do for a
        # result that has to overflow only where stores clamp, as they also do if they round toward zero.
        clamps = saturates or dtype.whole or dtype.size == 1 or reference.allows(Allowance.TRUNCATION)
        size = np.abs(expected)
        at_the_end = (size + error > dtype.largest) & (
            clamps | np.isinf(found) | (size <= dtype.largest * (1 + dtype.epsilon))
        )
        if not reference.probe:
            at_the_end &= np.isfinite(found) | (size > dtype.largest)
        error = np.where(at_the_end, np.clip(error + dtype.largest - size, 0, error), error)  # what reaches the range
        found, expected = (
            np.where(at_the_end, np.clip(v, -dtype.largest, dtype.largest), v) for v in (found, expected)
        )
        return found, expected, error

    def _gather(
        self,
        place: Place,
        stored: Array,
        expected: Array,
        bound: Array,
        error: Array,
        largest: float,
        norms: _Norms,
    ) -> None:
        difference = np.abs(error, out=error).max()
        ratios = np.divide(error, bound, out=error)
        ratio, wrong, wrong_finite = float(ratios.max()), 0, 0
        if not ratio <= 1:
            if self._hasty:
                raise Wrong
            at = np.nonzero(~(ratios <= 1))
            wrong, wrong_finite = len(at[0]), int(np.isfinite(stored[at].astype(float)).sum())
            if self._coverage is not Coverage.CHECKSUM:
                self._where.add(self._index(place, at), stored[at], expected[at], bound[at])
        nonzero = int(np.count_nonzero(expected)) if self._nonzero <= _FEW_ELEMENTS else 0
        worst = None
        if self._worst is None or not ratio < self._worst.ratio:  # locating it is slow, and seldom needed
            one = np.unravel_index(ratios.argmax(), place.shape)  # a NaN counts as the largest
            index = tuple(map(int, self._index(place, one)))
            worst = Element(index, float(stored[one]), float(expected[one]), float(bound[one]), ratio)
        with self._lock:
            self._norms.append(norms)
            self._largest = max(self._largest, largest)
            self._max_difference = float(np.maximum(self._max_difference, difference))  # keeps a NaN
            self._elements += expected.size
            self._nonzero += nonzero
            self._wrong += wrong
            self._wrong_finite += wrong_finite
            self._worst = min(filter(None, (self._worst, worst)), key=_rank)

    def _index(self, place: Place, at: Sequence[Any]) -> Sequence[Any]:
        """In the tensor, of one element of the place or of arrays of them."""
        if isinstance(place, Box):
            return [along.start + steps for along, steps in zip(place.ranges, at, strict=True)]
        return self.tensor.index_of(place.offset_of(np.ravel_multi_index(at, place.shape)))

    def verdict(self, user_limit: float | None, chain: int) -> Check:
        name, reference, in_full = self.tensor.name, self._reference, self._coverage is Coverage.FULL
        if self._worst is None or (in_full and self._elements != self.tensor.count):
            raise AssertionError(f"the reference gave {self._elements} of {self.tensor.count} values of {name}")
        totals = (math.hypot(*sorted(parts)) for parts in zip(*self._norms, strict=True))  # in any order of threads
        figures = _Norms(*(norm / math.sqrt(self._elements) / (self._largest or 1.0) for norm in totals))
        self.looseness = figures.bounds / figures.values if reference.loaded and figures.values else 0.0
        limit, widened = math.inf, None
        if self._has_rms_limit:
            limit, widened = self._honest_limit(figures, chain) if user_limit is None else (user_limit, None)
        passed = figures.errors <= limit and not self._wrong
        finite = self._wrong_finite > 0 or not self._wrong
        if not (passed or self._hasty) and (cause := reference.hazards.explanation(finite)):
            raise reference.refusal(cause)
        return Check(
            name,
            passed,
            figures.errors,
            limit,
            widened,
            self._max_difference,
            self._worst,
            self._wrong,
            self._elements,
            self._coverage,
            self._exact,
            where=self._where.words(reference.axes_of(name) if in_full else None),
        )

    def _honest_limit(self, figures: _Norms, chain: int) -> tuple[float, str | None]:
        """The usual limit, unless this is one of the cases of docs/verification.md in which rounding can exceed it."""
        dtype, reference = self.tensor.dtype, self._reference
        few = (self._nonzero or self._elements) <= _FEW_ELEMENTS
        reason = f"{_FEW_ELEMENTS} elements or fewer" if few else self._widened_by
        by_an_allowance = reason and not (few or self._ill_conditioned)
        most = _NEAR_ZEROS * figures.values if by_an_allowance else math.inf
        limits: list[tuple[float, str | None]] = [
            (reference.rms_limit_of(self.tensor.name), None),
            (min(reference.rms_share * figures.arithmetic, most), f"a chain of {chain} additions"),
        ]
        if self._largest:
            roundings = 1.1 * (1 + reference.allows(Allowance.TRUNCATION)) * figures.roundings
            limits += [(roundings + dtype.tiny / self._largest, f"rounding to {dtype.name}")]
        if reason:
            limits += [(min(figures.bounds, most), reason)]
        return max(limits, key=lambda candidate: candidate[0])


def _rank(element: Element) -> tuple[float, tuple[int, ...]]:
    """Worst first; ties go to the lower index, so that the answer does not depend on the threads' order."""
    return -math.inf if math.isnan(element.ratio) else -element.ratio, element.index
