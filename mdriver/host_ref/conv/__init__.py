"""Convolution in float64, with its error bound. docs/verification.md derives that."""

import copy
import functools
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.core.conditions import Conditions, Coverage
from mdriver.core.plan import Chains, Magnification
from mdriver.core.tensor import BF8, BF16, FP8, FP16, FP32, Tensor
from mdriver.host_ref.conv import cache, data
from mdriver.host_ref.conv.forms import Members, Reader, Tile, form_of
from mdriver.host_ref.conv.nearby import sizes_nearby
from mdriver.host_ref.conv.tiling import Tiling
from mdriver.host_ref.lib import products
from mdriver.host_ref.lib.boxes import read_box
from mdriver.host_ref.lib.data import Array, Distribution, rounded
from mdriver.host_ref.lib.reference import ULP, Box, Expect, ExpectSum, Memory, Reference, rounding_unit
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.conv.options import ConvOptions
from mdriver.ops.conv.problem import Conv

_RMS_LIMITS = {FP16: 8.2e-3, BF16: 6.56e-2, FP8: 37 * 1.5e-6, BF8: 37 * 1.5e-6}
_STRICT_RMS_LIMIT = 1.5e-6
_LARGEST_SUM = 6  # on random data, in standard deviations
_TF32_ERROR = 2 * 2.0**-10  # of a product whose factors are truncated
_SLOW_SECONDS = 60  # of one core, from which the check is sampled

Transform = Callable[[Tensor, Array], Array]


class ConvReference(Reference):
    def __init__(
        self, problem: Conv, conditions: Conditions, own_data: Mapping[str, Distribution] | None = None
    ) -> None:
        """In `own_data`, the operands must be uniform about zero."""
        options = conditions.options if isinstance(conditions.options, ConvOptions) else ConvOptions()
        self._problem, self._seed, self._loaded = problem, conditions.seed, conditions.loaded
        self._distributions = own_data or data.distributions(problem, options.subnormal_share, options.positive)
        self._form = form_of(problem)
        self._cache = cache.Cache(options.cache_folder, problem) if options.cache_folder else None
        self._magnification: Magnification | None = None
        self._quantum = 0.0  # on integers, the smallest term
        self._slack = 0.0  # and how far a magnified sum of them may stray
        # Then nothing is known of the terms' sizes until they have been added up.
        self._irregular = problem.pass_name == "bias_fwd" or any(
            t.name in self._loaded or self._distributions[t.name].subnormal_share for t in problem.operands
        )
        # A checksum needs results that are linear in the data.
        may_saturate = max(abs(problem.alpha), abs(problem.beta)) > 1 and problem.result.dtype not in (FP32, BF16)
        self._coverage = Coverage.FULL if self._irregular or may_saturate else conditions.coverage
        limit = _RMS_LIMITS[FP16] if problem.tf32 else _RMS_LIMITS.get(problem.dtype, _STRICT_RMS_LIMIT)
        self.rms_limit = 2 * limit if problem.pass_name == "wrw" else limit

    @functools.cached_property
    def sampled(self) -> bool:  # type: ignore[override]
        foldable = math.prod(self._form.lengths[at] for at in self._form.folded) >= products.FEWEST_TO_FOLD
        slow = self._coverage is None and Tiling(self._form).seconds > _SLOW_SECONDS
        return foldable and (slow or self._coverage is Coverage.SAMPLED)

    @functools.cached_property
    def _tiling(self) -> Tiling:
        return Tiling(self._form, to_fold=self.sampled)

    @property
    def notes(self) -> Sequence[str]:  # type: ignore[override]
        notes = self._cache.notes if self._cache else []
        if self._slack:
            share = f"by up to {self._slack / self._quantum:.2g} of the smallest term"
            outcome = "exact means nearest to the right integer" if self.exact else "the second check is not exact"
            notes += [f"Note: this solver rounds even on integers, here {share}, so {outcome}."]
        return notes

    @property
    def _loosely_bound(self) -> bool:
        return self._irregular and self._problem.pass_name != "bias_fwd"

    def ill_conditioned(self, chain: int) -> str | None:
        if self._loosely_bound:
            return "loaded or subnormal data"
        longest = 10_000 if self._problem.result.count >= 64 else 1024
        return f"a chain of over {longest} additions" if chain > longest else None

    def distributions(self) -> Mapping[str, Distribution]:
        return self._distributions

    def magnified(self, by: Magnification) -> Reference:
        twin = copy.copy(self)
        twin._magnification = by
        if self._irregular:
            twin._form = self._form.through_padding()
        return twin

    def on_integers(self, chain: int) -> Reference | None:
        problem = self._problem
        if problem.dtype.whole or not (problem.terms >= products.LONG_SUM or self._loosely_bound):
            return None
        twin = copy.copy(self)
        twin.exact, twin._irregular = True, False
        operands, twin._quantum = data.integers(problem)
        twin._distributions = {**self._distributions, **operands}
        if self._magnification:
            deviation = math.sqrt(problem.terms) * products.INTEGER_RMS**2 * twin._quantum
            twin._slack = twin._unit(chain) * deviation * (_LARGEST_SUM + 2 * self._magnification.typical)
            twin.exact = twin._slack < twin._quantum / 2
        return twin

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        chain = chains[self._problem.result.name]
        problem, tiling = self._problem, self._tiling
        blocks = tiling.samples(problem.result, self._seed) if self.sampled else tiling.blocks()
        boxes, planes = list(map(self._form.result_box, blocks)), self._planes(memory)
        slots: Sequence[Callable[[Callable[[], Array]], Array]] = [lambda compute: compute()] * len(blocks)
        if self._cache:
            key = cache.digest(problem, (tiling.sizes, len(planes), self._reach), memory, workers)
            slots = list(self._cache.slots(key, [(len(planes), *box.shape) for box in boxes]))

        def add_up(block: Tile) -> Array:
            sums = [self._sum([(1, block)], read, workers) for read in planes]
            return np.stack(sums) if len(sums) > 1 else sums[0][None]

        def check(number: int) -> None:
            sums, *sizes = slots[number](lambda: add_up(blocks[number]))
            old = self._old(memory, [(1, boxes[number])])
            error = self._error(np.abs(sums), sizes, np.abs(old), chain)
            expect(problem.result.name, boxes[number], self._blend(sums, old), error)

        with products.one_blas_thread():
            workers.share(check, range(len(blocks)), len(blocks))

    def compute_checksum(self, memory: Memory, workers: Workers, chains: Chains, expect: ExpectSum) -> None:
        chain = chains[self._problem.result.name]
        problem, result, folds = self._problem, self._problem.result, self._tiling.folds(self._seed)

        def check(members: Members) -> None:
            boxes = [(sign, self._form.result_box(block)) for sign, block in members]
            sums = self._sum(members, self._reader(memory, _as_it_is), workers)
            stored, squares = np.zeros_like(sums), np.zeros_like(sums)
            for sign, box in boxes:
                values = read_box(memory, result, box, np.empty_like(sums))
                stored += sign * values
                # The stored value stands in for the exact one. A wrong one widens its bound by far less than its error.
                squares += self._bound_of(np.abs(values), np.abs(self._old(memory, [(1, box)])), chain) ** 2
            bound = 2 * np.sqrt(squares) + abs(problem.alpha) * self._quantum / 4
            expect(result.name, boxes[0][1], stored, self._blend(sums, self._old(memory, boxes)), bound)

        with products.one_blas_thread():
            workers.share(check, folds, len(folds))

    def _bound_of(self, size: Array, old_size: Array, chain: int) -> Array:
        """Of results of this size, their rounding included."""
        problem, dtype = self._problem, self._problem.result.dtype
        rounding = dtype.epsilon * size + dtype.tiny + 0.5 * (dtype.whole and problem.blends)
        if self.exact:  # the type holds small multiples of the quantum as they are
            rounding = rounding if problem.blends else rounding * (size >= 2 * self._quantum / dtype.epsilon)
            return rounding + abs(problem.alpha) * self._slack
        sum_size = (size + abs(problem.beta) * old_size) / (abs(problem.alpha) or 1) if problem.blends else size
        return rounding + self._error(sum_size, [], old_size, chain)

    def _sum(self, blocks: Members, read: Reader, workers: Workers) -> Array:
        parts = workers.map(lambda members: self._form.product(members, read), self._tiling.terms_of(blocks))
        total = next(parts).astype(np.float64, copy=False)
        for part in parts:
            total += part
        return total

    def _planes(self, memory: Memory) -> list[Reader]:
        """What is convolved: the operands; for irregular data also their sizes, and what each may lose to flushing."""
        problem = self._problem

        def subnormals_of(operand: Tensor) -> Transform:
            limit = problem.arithmetic_type(operand).smallest_normal
            return lambda tensor, values: values * (tensor.name != operand.name or np.abs(values) < limit)

        values = self._reader(memory, _as_it_is)
        if not self._irregular or problem.dtype.whole:
            return [values]
        if self._reach:
            return [values, sizes_nearby(values, problem.plain.operands[0], self._reach)]
        flushable = (t for t in problem.operands if problem.arithmetic_type(t).size > 1 and not problem.is_bias)
        transforms = [lambda tensor, values: np.abs(values), *map(subnormals_of, flushable)]
        return [values, *(self._reader(memory, transform) for transform in transforms)]

    @property
    def _reach(self) -> tuple[int, ...]:
        return self._magnification.reach if self._magnification and self._irregular else ()

    def _unit(self, chain: int) -> float:
        if self._magnification:  # Winograd uses neither matrix units nor TF32
            return rounding_unit(chain, products.TRUNCATING_DRIFT if self._irregular else products.ROUNDING_DRIFT)
        return rounding_unit(chain, products.TRUNCATING_DRIFT) + _TF32_ERROR * self._problem.tf32

    def _error(self, size: Array, sizes: Sequence[Array], old_size: Array, chain: int) -> Array:
        """`size` is that of the sums, and `sizes` are the further planes."""
        problem = self._problem
        if problem.dtype.whole:
            return np.full_like(size, 0.5 * (problem.blends or problem.is_bias))
        unit, magnification = self._unit(chain), self._magnification or Magnification(1, 1, ())
        if self.exact:
            error = np.full_like(size, self._slack or self._quantum / 4)
        elif sizes:
            magnitudes, *flushed = sizes
            error = sum(map(np.abs, flushed), start=unit * magnification.worst * magnitudes)
        else:
            term_rms = math.prod(self._distributions[t.name].high * products.UNIFORM_RMS for t in problem.operands)
            error = size + 2 * magnification.typical * math.sqrt(problem.terms) * term_rms
            error *= unit
        if problem.blends:
            error = abs(problem.alpha) * error + 2 * ULP * abs(problem.beta) * old_size + FP32.tiny
        return error

    def _old(self, memory: Memory, boxes: Sequence[tuple[int, Box]]) -> Array:
        problem = self._problem
        return (
            self._reader(memory, _as_it_is)(problem.tensor(f"old_{problem.result.name}"), boxes)
            if problem.beta
            else np.zeros(())
        )

    def _blend(self, sums: Array, old: Array) -> Array:
        problem = self._problem
        loaded = [tensor.name for tensor in problem.operands if tensor.name in self._loaded]
        if loaded and not np.isfinite(sums).all():
            cause = "NaN or infinity" + ", or overflows in its cast" * any(problem.casts)
            raise UsageError(
                f"the data file of {' or '.join(loaded)} holds {cause}, which cannot be verified: add -V 0"
            )
        if problem.dtype.whole and np.abs(sums).max() > problem.result.dtype.largest:
            raise UsageError(f"sums reach {np.abs(sums).max():.3g} here, too large to be computed in int32")
        return problem.alpha * sums + problem.beta * old if problem.blends else sums

    def _reader(self, memory: Memory, transform: Transform) -> Reader:
        problem = self._problem
        number_type = np.float32 if self.exact else np.float64  # sums of small integers are exact in either

        def one(tensor: Tensor, box: Box) -> Array:
            # Channels lead in all but the filter, as the matrices want them.
            first, second, *others = box.shape
            flip = tensor.name != "w"
            inside = [range(max(0, r.start), min(n, r.stop)) for r, n in zip(box.ranges, tensor.shape, strict=True)]
            allocate = np.empty if tuple(inside) == box.ranges else np.zeros
            values = allocate((second, first, *others) if flip else box.shape, number_type).swapaxes(0, flip)
            if all(inside):
                cut = tuple(slice(i.start - r.start, i.stop - r.start) for i, r in zip(inside, box.ranges, strict=True))
                read_box(memory, tensor, Box(tuple(inside)), values[cut])
            if (cast := problem.arithmetic_type(tensor)) != tensor.dtype:
                values[...] = rounded(values, cast)
            return transform(tensor, values)

        def read(tensor: Tensor, boxes: Sequence[tuple[int, Box]]) -> Array:
            (sign, box), *others = boxes
            total = one(tensor, box) if sign > 0 else -one(tensor, box)
            for sign, box in others:
                (np.add if sign > 0 else np.subtract)(total, one(tensor, box), out=total)
            return total

        return read


def _as_it_is(tensor: Tensor, values: Array) -> Array:
    return values


REFERENCE = ConvReference
