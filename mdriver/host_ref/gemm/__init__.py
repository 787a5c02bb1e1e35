"""The matrix product in float64, with its error bound. docs/ops/gemm.md derives that."""

import copy
import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from mdriver.core.conditions import Conditions, Coverage
from mdriver.core.plan import Chains
from mdriver.core.tensor import FP32, Tensor
from mdriver.host_ref.gemm import data
from mdriver.host_ref.gemm.tiling import Fold, Tiling
from mdriver.host_ref.lib.boxes import read_box
from mdriver.host_ref.lib.data import Array, Distribution
from mdriver.host_ref.lib.products import (
    FEWEST_TO_FOLD,
    LONG_SUM,
    ROUNDING_DRIFT,
    TRUNCATING_DRIFT,
    UNIFORM_RMS,
    one_blas_thread,
)
from mdriver.host_ref.lib.reference import ULP, Box, Expect, ExpectSum, Memory, Reference, rounding_unit
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.gemm import Gemm

_FP32_RMS_LIMIT, _SHORT_SUM = 1e-6, 512  # beyond so many terms the limit grows with their root
_SLOW_SECONDS = 10  # of one core, from which the check is sampled
_HEADROOM = 8  # standard deviations


class GemmReference(Reference):
    def __init__(self, problem: Gemm, conditions: Conditions) -> None:
        self._problem, self._seed = problem, conditions.seed
        self._distributions = data.distributions(problem)
        self._quantum = 0.0  # on integers, the smallest term
        a, b, old = (self._distributions[name].high for name in ("a", "b", "old_c"))
        self._deviation = math.sqrt(problem.k) * a * b * UNIFORM_RMS**2  # of a sum
        # A checksum needs results that are linear in the data.
        largest = _HEADROOM * abs(problem.alpha) * self._deviation + abs(problem.beta) * old
        self._coverage = Coverage.FULL if largest > problem.dtype.largest else conditions.coverage
        in_fp32 = _FP32_RMS_LIMIT * math.sqrt(max(1, problem.k / _SHORT_SUM))
        self.rms_limit = in_fp32 if problem.dtype == FP32 else problem.dtype.epsilon

    @functools.cached_property
    def sampled(self) -> bool:  # type: ignore[override]
        if self._coverage is None:
            tiling = Tiling(self._problem)
            return tiling.seconds > _SLOW_SECONDS and tiling.blocks_in_a_matrix >= FEWEST_TO_FOLD
        return self._coverage is Coverage.SAMPLED and self._problem.m * self._problem.n >= FEWEST_TO_FOLD

    @functools.cached_property
    def _tiling(self) -> Tiling:
        return Tiling(self._problem, to_fold=self._coverage is Coverage.SAMPLED)

    def ill_conditioned(self, chain: int) -> str | None:
        if self._problem.dtype != FP32 and TRUNCATING_DRIFT * ULP * chain > self.rms_limit:
            return f"a chain of {chain} additions on matrix units"
        return None

    def distributions(self) -> Mapping[str, Distribution]:
        return self._distributions

    def on_integers(self, chain: int) -> Reference | None:
        if self._problem.k < LONG_SUM and not self.sampled:
            return None
        twin = copy.copy(self)
        operands, twin._quantum = data.integers(self._problem)
        twin.exact, twin._distributions = True, {**self._distributions, **operands}
        return twin

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        chain = chains["c"]
        blocks = self._tiling.samples(self._seed) if self.sampled else self._tiling.blocks()

        def check(block: Box) -> None:
            product, old = self._product(memory, workers, Fold.of(block)), self._old(memory, [(1, block)])
            expect("c", block, product + old, self._error(np.abs(product), np.abs(old), chain))

        with one_blas_thread():
            workers.share(check, blocks, len(blocks))

    def compute_checksum(self, memory: Memory, workers: Workers, chains: Chains, expect: ExpectSum) -> None:
        chain = chains["c"]
        folds = list(self._tiling.folds(self._seed))

        def check(fold: Fold) -> None:
            blocks = fold.of_c()
            expected = self._product(memory, workers, fold) + self._old(memory, blocks)
            stored, squares = np.zeros_like(expected), np.zeros_like(expected)
            for sign, block in blocks:
                values, old = _folded(memory, self._problem.c, [(1, block)]), self._old(memory, [(1, block)])
                stored[_corner(block)] += sign * values
                # The stored value stands in for the exact one. A wrong one widens its bound by far less than its error.
                squares[_corner(block)] += self._bound(np.abs(values), np.abs(old), chain) ** 2
            expect("c", blocks[0][1], stored, expected, 2 * np.sqrt(squares) + self._exact_slack)

        with one_blas_thread():
            workers.share(check, folds, len(folds))

    def _product(self, memory: Memory, workers: Workers, fold: Fold) -> Array:
        """With alpha."""
        problem = self._problem
        number_type = np.float32 if self.exact else np.float64  # sums of small integers are exact in either

        def part(terms: range) -> Array:
            a = _folded(memory, problem.a, fold.of_a(terms), number_type)
            product: Array = a @ _folded(memory, problem.b, fold.of_b(terms), number_type)
            return product

        parts = workers.map(part, self._tiling.terms())
        total = next(parts).astype(np.float64, copy=False)
        for more in parts:
            total += more
        total *= problem.alpha
        return total

    def _old(self, memory: Memory, blocks: Sequence[tuple[int, Box]]) -> Array:
        """With beta."""
        problem = self._problem
        return problem.beta * _folded(memory, problem.tensors[-2], blocks) if problem.beta else np.zeros(())

    @property
    def _exact_slack(self) -> float:
        return abs(self._problem.alpha) * self._quantum / 4

    def _error(self, product_size: Array, old_size: Array, chain: int) -> Array:
        problem = self._problem
        blending = 4 * ULP * (product_size + old_size) + FP32.tiny if problem.blends else 0.0
        if self.exact:
            return np.full_like(product_size, self._exact_slack) + blending
        unit = rounding_unit(chain, ROUNDING_DRIFT if problem.dtype == FP32 else TRUNCATING_DRIFT)
        return unit * (product_size + 2 * abs(problem.alpha) * self._deviation) + blending

    def _bound(self, size: Array, old_size: Array, chain: int) -> Array:
        """Of results of this size, their rounding included."""
        dtype = self._problem.dtype
        rounding: Array = dtype.epsilon * size + dtype.tiny
        if not self.exact:
            return rounding + self._error(size + old_size, old_size, chain)
        if self._problem.blends:
            rounding += 4 * ULP * (size + 2 * old_size)
        else:
            rounding[size < 2 * self._quantum / dtype.epsilon] = 0  # the type holds small multiples as they are
        return rounding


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
