"""The matrix product in float64, with its error bound. docs/ops/gemm.md derives that."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from mdriver.core.conditions import Conditions, Coverage
from mdriver.core.plan import Chains
from mdriver.core.tensor import FP32, Tensor
from mdriver.host_ref.gemm import data
from mdriver.host_ref.gemm.tiling import Fold, Tiling
from mdriver.host_ref.lib.bounds import ROUNDING_DRIFT, TRUNCATING_DRIFT, ULP, WORST_DRIFT, sorted_scale
from mdriver.host_ref.lib.boxes import read_box
from mdriver.host_ref.lib.data import Array, Distribution, finite_part
from mdriver.host_ref.lib.probe_data import ZERO_FACTORS, ProbeData
from mdriver.host_ref.lib.products import FEWEST_TO_FOLD, LONG_SUM, one_blas_thread
from mdriver.host_ref.lib.reference import Box, Expect, ExpectSum, Memory, Reference
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.gemm import Gemm

_FP32_RMS_LIMIT, _SHORT_SUM = 1e-6, 512  # beyond so many terms the limit grows with their root
_SLOW_SECONDS = 10  # of one core, from which the check is sampled
_HEADROOM = 8  # standard deviations

Multiply = Callable[[Array, Array], Array]


class GemmReference(Reference):
    zero_share = ZERO_FACTORS
    scalar_flags = ("-A", "-B")

    def __init__(self, problem: Gemm, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self._problem, self._products = problem, data.products_of(problem)
        self._tiling_for = functools.cache(lambda to_fold: Tiling(problem, to_fold))
        # A checksum needs results that are linear in the data.
        largest = _HEADROOM * abs(problem.alpha) * self._deviation + abs(problem.beta) * self.inputs["old_c"].high
        self._coverage = Coverage.FULL if largest > problem.dtype.largest else conditions.coverage
        in_fp32 = _FP32_RMS_LIMIT * math.sqrt(max(1, problem.k / _SHORT_SUM))
        self.rms_limit = in_fp32 if problem.dtype == FP32 else problem.dtype.epsilon
        if problem.dtype != FP32:  # matrix units truncate, so the errors of a long sum all near their bound
            self.rms_share = 1

    def distributions(self) -> Mapping[str, Distribution]:
        return data.distributions(self._problem)

    def precision_data(self) -> Iterator[ProbeData]:
        return self._products.precision_data()

    def range_data(self) -> Iterator[ProbeData]:
        return self._products.range_data(self.distributions())

    def terms_data(self) -> Iterator[ProbeData]:
        if self._problem.k >= LONG_SUM or self.has_checksum:
            yield data.integers(self._problem)
        yield from self._products.sparse_integers(complete=self.has_checksum and self._products.rounds_integers)
        yield self._products.thinned_signs()

    def non_finite_inputs(self) -> Sequence[Tensor]:
        """With an alpha of 0, BLAS does not read the operands."""
        return super().non_finite_inputs() if self._problem.alpha else self._named("old_c")

    def axes_of(self, output: str) -> Sequence[str]:
        return "batch", "row", "column"

    @property
    def has_checksum(self) -> bool:  # type: ignore[override]
        if self.loaded or (self.probe and not self.data.complete):
            return False
        if self._coverage is None:
            return self._tiling.seconds > _SLOW_SECONDS and self._tiling.blocks_in_a_matrix >= FEWEST_TO_FOLD
        return self._coverage is Coverage.SAMPLED and self._problem.m * self._problem.n >= FEWEST_TO_FOLD

    @property
    def _tiling(self) -> Tiling:
        return self._tiling_for(self._coverage is Coverage.SAMPLED and self.has_checksum)

    @property
    def _deviation(self) -> float:
        """Of a sum."""
        inputs = self.inputs
        return math.sqrt(min(self._problem.k, self.data.terms or math.inf)) * inputs["a"].rms * inputs["b"].rms

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        if self.has_checksum:
            blocks = self._tiling.samples(self.conditions.seed)
        else:
            blocks = self._tiling.probed(self.sample) if self.sample.partial else self._tiling.blocks()

        def check(block: Box) -> None:
            product, old = self._product(memory, workers, Fold.of(block)), self._old(memory, [(1, block)])
            for addend in (product, old) if self._problem.blends else ():
                self.hazards.overflow("a term of c", addend)
            if self.loaded:
                error = self._error_on_loaded(memory, workers, block, product, np.abs(old))
            else:
                error = self._error(np.abs(product), np.abs(old))
            expect("c", block, product + old, error)

        with one_blas_thread():
            workers.share(check, blocks, len(blocks))

    def compute_checksum(self, memory: Memory, workers: Workers, chains: Chains, expect: ExpectSum) -> None:
        folds = list(self._tiling.folds(self.conditions.seed))

        def check(fold: Fold) -> None:
            blocks = fold.of_c()
            expected = self._product(memory, workers, fold) + self._old(memory, blocks)
            stored, squares = np.zeros_like(expected), np.zeros_like(expected)
            for sign, block in blocks:
                values, old = _folded(memory, self._problem.c, [(1, block)]), self._old(memory, [(1, block)])
                stored[_corner(block)] += sign * values
                # The stored value stands in for the exact one. A wrong one widens its bound by far less than its error.
                squares[_corner(block)] += self._bound(np.abs(values), np.abs(old)) ** 2
            expect("c", blocks[0][1], stored, expected, 2 * np.sqrt(squares) + self._exact_slack)

        with one_blas_thread():
            workers.share(check, folds, len(folds))

    def _product(self, memory: Memory, workers: Workers, fold: Fold, multiply: Multiply = np.matmul) -> Array:
        """With alpha."""
        problem = self._problem
        number_type = np.float32 if self.exact else np.float64  # sums of small integers are exact in either

        def part(terms: range) -> Array:
            a = _folded(memory, problem.a, fold.of_a(terms), number_type)
            return multiply(a, _folded(memory, problem.b, fold.of_b(terms), number_type))

        parts = workers.map(part, self._tiling.terms())
        total = next(parts).astype(np.float64, copy=False)
        for more in parts:
            total += more
        total *= problem.alpha
        return total if problem.alpha else np.zeros_like(total)

    def _error_on_loaded(self, memory: Memory, workers: Workers, block: Box, product: Array, old_size: Array) -> Array:
        """By the terms themselves, whose roundings may all lean one way. Subnormal factors may be flushed."""
        problem, dtype = self._problem, self._problem.dtype

        def magnitudes(a: Array, b: Array) -> Array:
            a, b = np.abs(finite_part(a)), np.abs(finite_part(b))
            sizes, (normal_a, normal_b) = a @ b, (np.where(one < dtype.smallest_normal, 0, one) for one in (a, b))
            flushes = (normal_a != a).any() or (normal_b != b).any()
            losses = sizes - normal_a @ normal_b if flushes else np.zeros_like(sizes)
            return np.stack([sizes, losses, abs(problem.alpha) * np.square(a) @ np.square(b)])

        sizes, losses, squares = np.abs(self._product(memory, workers, Fold.of(block), magnitudes))
        for of_terms in (sizes, sizes / (abs(problem.alpha) or 1)):
            self.hazards.overflow("a sum's terms", of_terms)
        arithmetic = self.arithmetic(self.chain, WORST_DRIFT * (1 + (dtype != FP32)))
        scale = sorted_scale(product, squares, sizes, self.chain)
        error = arithmetic.unit * scale + losses + arithmetic.narrow_sums(scale + old_size, dtype)
        error += (4 * ULP + arithmetic.narrow_math) * old_size + FP32.tiny * problem.k * abs(problem.alpha)
        return np.asarray(error)

    def _old(self, memory: Memory, blocks: Sequence[tuple[int, Box]]) -> Array:
        """With beta."""
        problem = self._problem
        return problem.beta * _folded(memory, problem.tensors[-2], blocks) if problem.beta else np.zeros(())

    @property
    def _exact_slack(self) -> float:
        return abs(self._problem.alpha) * self.data.quantum / 4

    def _error(self, product_size: Array, old_size: Array) -> Array:
        return self._arithmetic_error(product_size, old_size) + self._exact_slack

    def _arithmetic_error(self, product_size: Array, old_size: Array) -> Array:
        problem = self._problem
        arithmetic = self.arithmetic(self.chain, ROUNDING_DRIFT if problem.dtype == FP32 else TRUNCATING_DRIFT)
        scale = product_size + 2 * abs(problem.alpha) * self._deviation
        if self.exact and self.data.terms and not problem.blends:  # the type holds every partial sum
            return np.zeros_like(scale)
        error = (arithmetic.narrow_math if self.exact else arithmetic.unit) * scale
        error += arithmetic.narrow_sums(scale + old_size if problem.beta else scale, problem.dtype)
        if problem.blends:
            error += 4 * ULP * (product_size + old_size) + arithmetic.narrow_math * old_size + FP32.tiny
        return error

    def _bound(self, size: Array, old_size: Array) -> Array:
        """Of results of this size, their rounding included."""
        dtype = self._problem.dtype
        rounding: Array = dtype.epsilon * size + dtype.tiny
        if self.exact and not self._problem.blends:
            rounding[size < 2 * self.data.quantum / dtype.epsilon] = 0  # the type holds small multiples as they are
        return rounding + self._arithmetic_error(size + old_size, old_size)


def _corner(box: Box) -> tuple[slice, ...]:
    return tuple(map(slice, box.shape))


def _folded(memory: Memory, tensor: Tensor, boxes: Sequence[tuple[int, Box]], number_type: type = np.float64) -> Array:
    """Their signed sum, in the tensor's own order. A box at an edge counts as filled up with zeros."""
    order = tensor.memory_order  # which is its own inverse

    def read(sign: int, box: Box) -> Array:
        values = read_box(memory, tensor, box, np.empty([box.shape[at] for at in order], number_type).transpose(order))
        return values if sign > 0 else np.negative(values, out=values)

    total = read(*boxes[0])
    for sign, box in boxes[1:]:
        total[_corner(box)] += read(sign, box)
    return total


REFERENCE = GemmReference
