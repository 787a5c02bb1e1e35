"""Sums up an output's wrong elements: where they lie, and what they have in common."""

import math
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mdriver.core.tensor import Tensor
from mdriver.host_ref.lib.data import Array

_MOST_LISTED = 4  # indices along an axis
_BY_CHANCE = 1e-3  # a pattern that scattered elements would show more often is not told
_VAGUE = 1 / 4  # of a factor or an addend: one that the bounds leave more open than this is not told
_PLURALS = {"N": "images", "C": "channels", "row": "rows", "column": "columns", "batch": "batches"}
_RATIOS = {2.0: "twice the right value", 0.5: "half the right value", -1.0: "the right value negated"}


@dataclass
class _Along:
    """The indices of the wrong elements along one axis."""

    length: int
    some: tuple[int, ...] = ()  # all of them, while they are few
    low: int = 2**63
    high: int = -1
    step: int = 0  # divides all their differences

    def add(self, indices: Array) -> None:
        distinct = np.unique(indices)
        origin = self.some[0] if self.some else distinct[0]
        self.step = math.gcd(self.step, int(np.gcd.reduce(distinct - origin)))
        self.some = tuple(sorted({*self.some, *distinct[: _MOST_LISTED + 1].tolist()}))[: _MOST_LISTED + 1]
        self.low, self.high = min(self.low, int(distinct[0])), max(self.high, int(distinct[-1]))

    def words(self, axis: str, wrong: int, count: int) -> Iterator[str]:
        def tells(indices: int) -> bool:
            return bool((indices / self.length) ** (wrong - 1) < _BY_CHANCE)

        low, high, span, plural = self.low, self.high, self.high - self.low + 1, _PLURALS.get(axis, f"{axis} =")
        if span == 1:
            yield from [f"all at {axis} = {low}"] * (self.length > 1 and (tells(1) or 1 / self.length < 0.1))
        elif len(self.some) <= _MOST_LISTED and len(self.some) < span and tells(len(self.some)):
            yield f"all at {axis} = {', '.join(map(str, self.some))}"
        else:
            filled = wrong * self.length >= 0.9 * count * span  # else a few wrong rows would pass for a range
            if tells(span) and (filled or 2 * span <= self.length):
                yield f"{plural} {low} and up" if high == self.length - 1 else f"{plural} {low} to {high}"
            if self.step > 1 and len(self.some) > _MOST_LISTED and tells(self.length // self.step):
                yield f"all at {axis} = {low % self.step} modulo {self.step}"


@dataclass
class _Common:
    """The values that would explain every wrong element, as its factor or its addend."""

    low: float = -math.inf
    high: float = math.inf

    def add(self, values: Array, slack: Array) -> None:
        self.low = float(np.maximum(self.low, (values - slack).max()))  # a NaN stays, and explains nothing
        self.high = float(np.minimum(self.high, (values + slack).min()))

    def holds(self, value: float) -> bool:
        return self.value is not None and self.low <= value <= self.high

    @property
    def value(self) -> float | None:
        middle = (self.low + self.high) / 2
        return middle if math.isfinite(middle) and 0 <= self.high - self.low <= _VAGUE * abs(middle) else None


class Where:
    """It is gathered a window at a time, from any thread."""

    def __init__(self, tensor: Tensor, poison: int) -> None:
        self._tensor, self._poison, self._lock = tensor, poison, threading.Lock()
        self._axes = [_Along(length) for length in tensor.shape]
        self._causes: Counter[str] = Counter()
        self._factor, self._addend = _Common(), _Common()
        self._wrong = 0

    def add(self, indices: Sequence[Array], stored: Array, expected: Array, bound: Array) -> None:
        """Of wrong elements alone. `stored` is in the tensor's own type."""
        dtype, found = self._tensor.dtype, stored.astype(float)
        unwritten = (stored.view(np.uint8).reshape(len(stored), -1) == self._poison).all(1)
        causes = {
            "never written" if self._poison == dtype.poison else "equal to the poison": unwritten,
            "NaN": np.isnan(found) & ~unwritten,
            "infinite": np.isinf(found),
            "zero": found == 0,
            f"clamped to {dtype.largest:g}": (np.abs(found) == dtype.largest) & (np.abs(expected) > dtype.largest),
            "finite where NaN is due": np.isfinite(found) & np.isnan(expected) & ~unwritten,
        }
        slack = bound + dtype.epsilon * np.abs(found)
        with self._lock:
            self._wrong += len(stored)
            for along, some in zip(self._axes, indices, strict=True):
                along.add(some)
            self._causes.update({cause: int(np.count_nonzero(flags)) for cause, flags in causes.items()})
            self._factor.add(found / expected, slack * np.maximum(1, np.abs(found / expected)) / np.abs(expected))
            self._addend.add(found - expected, slack)

    def words(self, axes: Sequence[str] | None) -> list[str]:
        """Without `axes` only the causes are told, as where a sample would mislead."""
        wrong, named = self._wrong, zip(self._axes, axes or (), strict=False)
        places = (
            [words for along, axis in named for words in along.words(axis, wrong, self._tensor.count)]
            if wrong > 1
            else []
        )
        told = {cause: count for cause, count in self._causes.items() if count > wrong / 2 * (cause == "zero")}
        causes = [cause if count == wrong else f"{count} {cause}" for cause, count in told.items()]
        return [*places, *(causes or self._relation())]

    def _relation(self) -> list[str]:
        factor, addend = self._factor.value, self._addend.value
        named = [words for ratio, words in _RATIOS.items() if self._factor.holds(ratio)]
        if self._tensor.dtype.whole:
            named, factor = [], None
        if named or self._wrong < 3:  # any one element has some factor
            return named
        if factor is not None and abs(factor - 1) < 0.01:
            return [f"off by {100 * (factor - 1):+.2g}%"]
        if factor is not None:
            return [f"{factor:.4g} times the right value"]
        return [] if addend is None else [f"off by {addend:+.4g}"]
