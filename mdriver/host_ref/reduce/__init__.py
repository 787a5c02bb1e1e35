"""reduce in float64, and for fp64's accumulators in extended precision. docs/ops/reduce.md has the bounds."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from mdriver.core.allowance import Allowance
from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.core.tensor import BF16, FP16, FP32, FP64, Tensor
from mdriver.host_ref.lib.bounds import ANY, ULP, WORST_DRIFT, Arithmetic, one_sign_drift, sorted_scale, sum_scale
from mdriver.host_ref.lib.conversion import convert
from mdriver.host_ref.lib.data import Array, Distribution, finite_part
from mdriver.host_ref.lib.hazards import Hazards
from mdriver.host_ref.lib.planting import plant
from mdriver.host_ref.lib.probe_data import ZERO_FACTORS, ProbeData
from mdriver.host_ref.lib.reference import Expect, Memory, Reference
from mdriver.host_ref.lib.workers import Workers
from mdriver.host_ref.reduce import data
from mdriver.host_ref.reduce.bands import Band, Piece, for_each_band
from mdriver.host_ref.reduce.product import Product
from mdriver.ops.lib.reduction import Operation, Reduction

_FINER = FP64.epsilon / FP32.epsilon
_RMS_LIMITS = {FP32: 1.5e-4, FP16: 6e-4, BF16: 4.8e-3, FP64: 1.5e-4 * _FINER}
_NUDGE = 4  # quanta; it makes no term 0
Pair = tuple[Array, Array]


class ReduceReference(Reference):
    scalar_flags = ("-A", "-B")

    def __init__(self, problem: Reduction, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self._problem, self._operation, self._usual = problem, problem.operation, data.usual(problem)
        self.selects = problem.operation.selects and not problem.blends
        self.hazards = Hazards(problem.accumulator)
        self.zero_share = ZERO_FACTORS * (problem.operation is Operation.PRODUCT)
        loose = (problem.dtype, problem.operation) == (FP32, Operation.NORM2)
        self.rms_limit = 1.8e-3 if loose else _RMS_LIMITS[problem.dtype]

    def distributions(self) -> Mapping[str, Distribution]:
        return self._usual.inputs

    def precision_data(self) -> Iterator[ProbeData]:
        return data.precision_data(self._problem)

    def range_data(self) -> Iterator[ProbeData]:
        return data.range_data(self._problem)

    def terms_data(self) -> Iterator[ProbeData]:
        return data.terms_data(self._problem)

    def fine_data(self) -> Iterator[ProbeData]:
        return data.fine_data(self._problem)

    def non_finite_inputs(self) -> Sequence[Tensor]:
        return super().non_finite_inputs() if self._problem.alpha else ()

    @property
    def _real(self) -> type[np.floating]:
        extended = self._problem.accumulator == FP64 and not (self._operation.selects or self.exact)
        return np.longdouble if extended else np.float64

    def prepare(self, memory: Memory, workers: Workers) -> None:
        if not (self.probe or self.loaded):
            plant(memory, self._tensors["x"], self._usual.planted.get("x", {}))
        if self.data.quantum:
            self._for_each_band(workers, lambda band: self._cancel(band, memory, workers))

    def _for_each_band(self, workers: Workers, visit: Callable[[Band], object]) -> None:
        for_each_band(self._problem.merged_axes, workers, self.sample, visit)

    def _cancel(self, band: Band, memory: Memory, workers: Workers) -> None:
        """Nudges the first terms of each sum until it is so small that even bf16 shows every one of them."""
        nudge = _NUDGE * self.data.quantum
        nudges = np.trunc(self._sums(band, memory, workers)[0] / nudge)
        for piece in band.pieces():
            if (positions := piece.positions()).min() >= np.abs(nudges).max():
                break
            x = self._read(memory, piece) - np.copysign(nudge, nudges) * (positions < np.abs(nudges))
            memory.write("x", piece.window, x)

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        chain = chains.get("y", 0)
        problem, loose_nan = self._problem, self.allows(Allowance.LOOSE_NAN)
        blending = 4 * ULP * (_FINER if problem.dtype == FP64 else 1) + self.arithmetic(1).narrow_math * problem.blends

        def check(band: Band) -> None:
            if self._operation.selects:
                value, positions = self._extremes(band, memory, workers)
                error = np.zeros_like(value)
                if problem.positions:
                    expect("indices", band.window, positions.astype(float), ANY * (np.isnan(value) & loose_nan))
                if "y" not in self._tensors:
                    return
            elif self._operation is Operation.PRODUCT:
                value, error = self._products(band, memory, workers)
            else:
                value, error = self._sums_and_norms(band, memory, workers, chain)
            old = problem.beta * memory.read("old_y", band.window).astype(self._real) if problem.beta else 0.0
            value, error = problem.alpha * value, abs(problem.alpha) * error
            for addend in (value, old) if problem.blends else ():
                self.hazards.overflow("a term of y", addend)
            error = error + blending * (np.abs(value) + np.abs(old))
            y = value + old
            self._refuse_beyond_float64(y, np.isfinite(y))
            expect("y", band.window, y.astype(float), error.astype(float) + self.exact * FP32.tiny)

        self._for_each_band(workers, check)

    def _refuse_beyond_float64(self, y: Array, finite: Array) -> None:
        """The comparison would take such a result for a true infinity."""
        if (finite & (np.abs(y) > FP64.largest)).any():
            raise self.refusal(f"y overflows, too large to be computed in {self._problem.accumulator.name}")

    def _read(self, memory: Memory, piece: Piece) -> Array:
        x = convert(memory.read("x", piece.window), np.empty(piece.window.shape, self._real))
        if self._problem.nan_counts_as_zero and not self.allows(Allowance.LOOSE_NAN):
            x[np.isnan(x)] = 0
        return x

    def _error(self, arithmetic: Arithmetic, scale: Array) -> Array:
        problem = self._problem
        if self.exact and self.data.terms:  # the type holds every partial sum
            return np.zeros_like(scale)
        rounding = (
            0 if self.exact else (arithmetic.unit - arithmetic.narrow_math) * problem.accumulator.epsilon / FP32.epsilon
        )
        return np.asarray((rounding + arithmetic.narrow_math) * scale + arithmetic.narrow_sums(scale, problem.dtype))

    def _sums(self, band: Band, memory: Memory, workers: Workers) -> Pair:
        """With their scales."""
        signed = self._operation in (Operation.SUM, Operation.MEAN)

        def of_piece(piece: Piece) -> Pair:
            x = self._read(memory, piece)
            if not signed:
                (np.abs if self._operation is Operation.NORM1 else np.square)(x, out=x)
            total = x.sum(band.reduced, keepdims=True)
            if not signed:
                return total, total
            if self.loaded:
                sizes = finite_part(np.abs(x))
                return total, np.stack([one.sum(band.reduced, keepdims=True) for one in (sizes, np.square(sizes))])
            return total, np.square(x, out=x).sum(band.reduced, keepdims=True)

        total, sizes = functools.reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]), workers.map(of_piece, band.pieces()))
        if signed and self.loaded:
            self.hazards.overflow("a sum's terms", sizes[0])
            return total, np.minimum(sizes[0], sorted_scale(finite_part(total), sizes[1], sizes[0], self.chain))
        return total, sum_scale(total, sizes) if signed else np.abs(sizes)

    def _sums_and_norms(self, band: Band, memory: Memory, workers: Workers, chain: int) -> Pair:
        total, scale = self._sums(band, memory, workers)
        terms, accumulator = self._problem.terms, self._problem.accumulator
        self.hazards.overflow("a sum's terms", scale)
        one_sign = self._operation in (Operation.NORM1, Operation.NORM2)
        drift = one_sign_drift(chain * one_sign)
        error = self._error(self.arithmetic(chain, drift), scale)
        if self.loaded and self._operation is Operation.NORM2:  # a root makes much of what underflow takes
            self.hazards.underflow("the squares", accumulator.epsilon * scale / terms)
        else:
            error += terms * accumulator.tiny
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

        terms = self._problem.terms
        if self.loaded:
            product, arithmetic = self._loaded_products(band, memory, workers), self.arithmetic(terms, WORST_DRIFT)
        else:
            product = functools.reduce(np.multiply, workers.map(of_piece, band.pieces()))
            arithmetic = self.arithmetic(min(terms, data.MOST_FACTORS))
        return product, self._error(arithmetic, np.abs(product))

    def _loaded_products(self, band: Band, memory: Memory, workers: Workers) -> Array:
        parts = workers.map(lambda piece: Product.of(self._read(memory, piece), band.reduced), band.pieces())
        product = functools.reduce(Product.times, parts)
        self.hazards.overflow("a partial product", product.largest_part)
        self.hazards.underflow("a partial product", product.smallest_part)
        self._refuse_beyond_float64(product.value, np.isfinite(product.mantissa))
        return product.value

    def _extremes(self, band: Band, memory: Memory, workers: Workers) -> Pair:
        """With the position of the first term that equals each, a NaN counting as equal to a NaN."""
        propagates_nan = self._problem.propagates_nan or self.allows(Allowance.LOOSE_NAN)
        greatest, least = (np.maximum, np.minimum) if propagates_nan else (np.fmax, np.fmin)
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
