"""reduce in float64, and for fp64's accumulators in extended precision. docs/ops/reduce.md has the bounds."""

import copy
import functools
from collections.abc import Mapping

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.core.solver import Trait
from mdriver.core.tensor import BF16, FP16, FP32, FP64
from mdriver.host_ref.lib.data import Array, Distribution
from mdriver.host_ref.lib.normalise import DRIFT, sum_scale
from mdriver.host_ref.lib.reference import ULP, Expect, Memory, Reference, rounding_unit
from mdriver.host_ref.lib.workers import Workers
from mdriver.host_ref.reduce.bands import Band, Piece, element_at, for_each_band
from mdriver.host_ref.reduce.data import MOST_FACTORS, first_data, integer_data
from mdriver.ops.reduce import Operation, Reduce

_FINER = FP64.epsilon / FP32.epsilon
_RMS_LIMITS = {FP32: 1.5e-4, FP16: 6e-4, BF16: 4.8e-3, FP64: 1.5e-4 * _FINER}
_NUDGE = 4  # quanta; it makes no term 0
Pair = tuple[Array, Array]


class ReduceReference(Reference):
    non_finite = True

    def __init__(self, problem: Reduce, conditions: Conditions) -> None:
        self._problem, self._loaded, self._operation = problem, bool(conditions.loaded), problem.operation
        self._data = first_data(problem)
        self._nans = problem.propagates_nan or Trait.PROPAGATES_NAN not in conditions.traits
        self._real: type[np.floating] = (
            np.longdouble if problem.accumulator == FP64 and not problem.operation.selects else np.float64
        )
        self.selects = problem.operation.selects and not problem.blends
        loose = (problem.dtype, problem.operation) == (FP32, Operation.NORM2)
        self.rms_limit = 1.8e-3 if loose else _RMS_LIMITS[problem.dtype]

    def ill_conditioned(self, chain: int) -> str | None:
        return "loaded data" if self._loaded else None

    def distributions(self) -> Mapping[str, Distribution]:
        return {"x": self._data.x, "old_y": self._data.old_y(self._problem.alpha)}

    def on_integers(self, chain: int) -> Reference | None:
        if not (data := integer_data(self._problem, self._nans)):
            return None
        twin = copy.copy(self)
        twin.exact, twin._data, twin._loaded, twin._real = True, data, False, np.float64
        return twin

    def prepare(self, memory: Memory, workers: Workers, chain: int) -> None:
        axes = self._problem.merged_axes
        for place, value in {} if self._loaded else self._data.planted.items():
            memory.write("x", element_at(axes, *place), np.array(value))
        if self._data.quantum:
            for_each_band(axes, workers, lambda band: self._cancel(band, memory, workers))

    def _cancel(self, band: Band, memory: Memory, workers: Workers) -> None:
        """Nudges the first terms of each sum until it is so small that even bf16 shows every one of them."""
        nudge = _NUDGE * self._data.quantum
        nudges = np.trunc(self._sums(band, memory, workers)[0] / nudge)
        for piece in band.pieces():
            if (positions := piece.positions()).min() >= np.abs(nudges).max():
                break
            x = self._read(memory, piece) - np.copysign(nudge, nudges) * (positions < np.abs(nudges))
            memory.write("x", piece.window, x)

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        chain = chains["y"]
        problem = self._problem

        def check(band: Band) -> None:
            if self._operation.selects:
                value, positions = self._extremes(band, memory, workers)
                error = np.zeros_like(value)
                if problem.positions:
                    expect("indices", band.window, positions.astype(float), error)
            elif self._operation is Operation.PRODUCT:
                value, error = self._products(band, memory, workers)
            else:
                value, error = self._sums_and_norms(band, memory, workers, chain)
            old = problem.beta * memory.read("old_y", band.window).astype(self._real) if problem.beta else 0.0
            value, error = problem.alpha * value, abs(problem.alpha) * error
            error = error + 4 * ULP * (_FINER if problem.dtype == FP64 else 1) * (np.abs(value) + np.abs(old))
            expect("y", band.window, (value + old).astype(float), error.astype(float) + self.exact * FP32.tiny)

        for_each_band(problem.merged_axes, workers, check)

    def _read(self, memory: Memory, piece: Piece) -> Array:
        return memory.read("x", piece.window).astype(self._real)

    def _unit(self, chain: int) -> float:
        return 0.0 if self.exact else rounding_unit(chain, DRIFT) * self._problem.accumulator.epsilon / FP32.epsilon

    def _sums(self, band: Band, memory: Memory, workers: Workers) -> Pair:
        """With their scales."""
        signed = self._operation in (Operation.SUM, Operation.MEAN)

        def of_piece(piece: Piece) -> Pair:
            x = self._read(memory, piece)
            if not signed:
                (np.abs if self._operation is Operation.NORM1 else np.square)(x, out=x)
            total = x.sum(band.reduced, keepdims=True)
            if self.exact or not signed:
                return total, total
            return total, (np.abs if self._loaded else np.square)(x, out=x).sum(band.reduced, keepdims=True)

        total, sizes = functools.reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]), workers.map(of_piece, band.pieces()))
        return total, sum_scale(total, sizes) if signed and not (self._loaded or self.exact) else np.abs(sizes)

    def _sums_and_norms(self, band: Band, memory: Memory, workers: Workers, chain: int) -> Pair:
        total, scale = self._sums(band, memory, workers)
        terms, accumulator = self._problem.terms, self._problem.accumulator
        if (np.isfinite(scale) & (scale > accumulator.largest)).any():
            raise UsageError(f"the terms of a sum are too large for its accumulator, which is {accumulator.name}")
        error = self._unit(chain) * scale + terms * accumulator.tiny
        if self._operation is Operation.MEAN:
            return total / terms, error / terms
        if self._operation is Operation.NORM2:
            return np.sqrt(total), np.minimum(np.sqrt(error), np.where(total > 0, error / np.sqrt(total), np.inf))
        return total, error

    def _products(self, band: Band, memory: Memory, workers: Workers) -> Pair:
        """Every factor but ±1 rounds the result, in whatever order they are taken."""

        def of_piece(piece: Piece) -> Array:
            product: Array = self._read(memory, piece).prod(band.reduced, keepdims=True)
            return product

        product, terms = functools.reduce(np.multiply, workers.map(of_piece, band.pieces())), self._problem.terms
        return product, self._unit(terms if self._loaded else min(terms, MOST_FACTORS)) * np.abs(product)

    def _extremes(self, band: Band, memory: Memory, workers: Workers) -> Pair:
        """With the position of the first term that equals each, a NaN counting as equal to a NaN."""
        greatest, least = (np.maximum, np.minimum) if self._problem.propagates_nan else (np.fmax, np.fmin)
        best = least if self._operation is Operation.MIN else greatest

        def equal(a: Array, b: Array) -> Array:
            same: Array = (a == b) | (np.isnan(a) & np.isnan(b))
            return same

        def of_piece(piece: Piece) -> Pair:
            x = self._read(memory, piece)
            x = np.abs(x, out=x) if self._operation is Operation.MAX_ABS else x
            value = best.reduce(x, band.reduced, keepdims=True)
            if not self._problem.positions:
                return value, value
            return value, np.where(equal(x, value), piece.positions(), 2**31).min(band.reduced, keepdims=True)

        def of_both(earlier: Pair, later: Pair) -> Pair:
            value = best(earlier[0], later[0])
            return value, np.where(equal(value, earlier[0]), earlier[1], later[1])

        return functools.reduce(of_both, workers.map(of_piece, band.pieces()))


REFERENCE = ReduceReference
