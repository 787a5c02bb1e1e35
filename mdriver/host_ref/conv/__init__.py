"""Convolution in float64."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.core.allowance import Allowance
from mdriver.core.conditions import Conditions, Coverage
from mdriver.core.plan import Chains, Magnification
from mdriver.core.tensor import BF8, BF16, FP8, FP16, FP32, Tensor
from mdriver.host_ref.conv import cache, data, non_finite
from mdriver.host_ref.conv.bound import Bound, any_winograd
from mdriver.host_ref.conv.forms import Form, Members, Reader, Tile, form_of
from mdriver.host_ref.conv.nearby import sizes_nearby
from mdriver.host_ref.conv.reader import Transform, reader
from mdriver.host_ref.conv.tiling import Tiling
from mdriver.host_ref.lib import products
from mdriver.host_ref.lib.bounds import ANY, ROUNDING_DRIFT, TRUNCATING_DRIFT, ULP, WORST_DRIFT
from mdriver.host_ref.lib.boxes import read_box
from mdriver.host_ref.lib.data import Array, Distribution, finite_part
from mdriver.host_ref.lib.probe_data import ZERO_FACTORS, ProbeData, large
from mdriver.host_ref.lib.reference import Box, Expect, ExpectSum, Memory, Reference, window_scale
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.conv.options import ConvOptions
from mdriver.ops.conv.problem import Conv

_RMS_LIMITS = {FP16: 8.2e-3, BF16: 6.56e-2, FP8: 37 * 1.5e-6, BF8: 37 * 1.5e-6}
_STRICT_RMS_LIMIT = 1.5e-6
_SLOW_SECONDS = 60  # of one core, from which the check is sampled
_LARGE_SECONDS = 1


class ConvReference(Reference):
    zero_share = ZERO_FACTORS
    scalar_flags = ("--alpha", "--beta")

    def __init__(
        self, problem: Conv, conditions: Conditions, own_data: Mapping[str, Distribution] | None = None
    ) -> None:
        super().__init__(problem, conditions)
        self._options = conditions.options if isinstance(conditions.options, ConvOptions) else ConvOptions()
        self._problem, self._own_data = problem, own_data
        self._cache = cache.Cache(self._options.cache_folder, problem) if self._options.cache_folder else None
        self._tiling_for = functools.cache(self._make_tiling)
        self._on_matrix_units = problem.dtype != FP32 or problem.tf32 or any(problem.casts)
        limit = _RMS_LIMITS[FP16] if problem.tf32 else _RMS_LIMITS.get(problem.dtype, _STRICT_RMS_LIMIT)
        self.rms_limit = 2 * limit if problem.pass_name == "wrw" else limit
        if self._on_matrix_units:  # they truncate, so the errors of a long sum all near their bound
            self.rms_share = 1

    def distributions(self) -> Mapping[str, Distribution]:
        subnormal_share = 0 if self.probe else self._options.subnormal_share
        return self._own_data or data.distributions(self._problem, subnormal_share, self._options.positive)

    def precision_data(self) -> Iterator[ProbeData]:
        if self._sums_floats:
            yield from data.products_of(self._problem).precision_data()

    def range_data(self) -> Iterator[ProbeData]:
        problem, usual = self._problem, self.distributions()
        if problem.pass_name == "bias_fwd" and problem.dtype.size > 1:
            inputs = {
                "old_y": usual["old_y"].times(2 * large(problem.dtype)),
                "b": usual["b"].times(large(problem.dtype) / 4),
            }
            yield ProbeData(f"values up to {2 * large(problem.dtype):g}", inputs)
        elif self._sums_floats and not any(problem.casts):
            yield from data.products_of(problem).range_data(usual)

    def terms_data(self) -> Iterator[ProbeData]:
        if self._sums_floats:
            sums = data.products_of(self._problem)
            if self._problem.terms >= products.LONG_SUM or self._irregular or self.has_checksum:
                yield data.integers(self._problem)
            yield from sums.sparse_integers(complete=self.has_checksum and sums.rounds_integers)
            yield sums.thinned_signs()

    def non_finite_inputs(self) -> Sequence[Tensor]:
        """With an alpha of 0 the operands need not be read."""
        return super().non_finite_inputs() if self._problem.alpha and not self._problem.dtype.whole else ()

    def axes_of(self, output: str) -> Sequence[str]:
        return "KC" + "ZYX"[-len(self._problem.axes) :] if output == "dw" else super().axes_of(output)

    @property
    def _sums_floats(self) -> bool:
        return not self._problem.dtype.whole and self._problem.pass_name != "bias_fwd"

    @property
    def has_finite_inputs(self) -> bool:
        """The bias is added to a y that may have overflowed."""
        return super().has_finite_inputs and self._problem.pass_name != "bias_fwd"

    @property
    def _irregular(self) -> bool:
        """Then nothing is known of the terms' sizes until they have been added up."""
        problem, inputs = self._problem, self.inputs
        return problem.pass_name == "bias_fwd" or any(
            tensor.name in self.loaded or inputs[tensor.name].subnormal_share for tensor in problem.operands
        )

    @property
    def has_checksum(self) -> bool:  # type: ignore[override]
        problem, coverage, form = self._problem, self.conditions.coverage, self._form
        # A checksum needs results that are linear in the data.
        may_saturate = max(abs(problem.alpha), abs(problem.beta)) > 1 and problem.result.dtype not in (FP32, BF16)
        if (self.probe and not self.data.complete) or self._irregular or may_saturate or coverage is Coverage.FULL:
            return False
        foldable = math.prod(form.lengths[at] for at in form.folded) >= products.FEWEST_TO_FOLD
        return foldable and (coverage is Coverage.SAMPLED or self._tiling_for(False, False, 1).seconds > _SLOW_SECONDS)

    @property
    def _magnification(self) -> Magnification | None:
        problem = self._problem
        if not self.allows(Allowance.WINOGRAD) or problem.is_bias or problem.dtype.size == 1:
            return None
        return self.magnification or (any_winograd(problem) if problem.plain.taps > 1 else None)

    @property
    def _reach(self) -> tuple[int, ...]:
        return self._magnification.reach if self._magnification and self._irregular else ()

    @property
    def _form(self) -> Form:
        return self._form_for(bool(self._reach))

    def _form_for(self, through_padding: bool) -> Form:
        form = form_of(self._problem)
        return form.through_padding() if through_padding else form

    def _make_tiling(self, through_padding: bool, to_fold: bool, scale: int) -> Tiling:
        return Tiling(self._form_for(through_padding), to_fold, scale)

    def _tiling(self, workers: Workers) -> Tiling:
        """Tiles grow with the threads where there is work enough for all. A cache must serve any number of them."""
        large = not (self.sample.partial or self._cache) and self._tiling_for(False, False, 1).seconds > _LARGE_SECONDS
        return self._tiling_for(bool(self._reach), self.has_checksum, window_scale(workers.count) if large else 1)

    @property
    def _bound(self) -> Bound:
        drift = TRUNCATING_DRIFT if self._on_matrix_units or self._irregular else ROUNDING_DRIFT
        if any(tensor.name in self.loaded for tensor in self._problem.operands):  # truncation errs twice as much
            drift = WORST_DRIFT * (1 + self._on_matrix_units)
        term_rms = math.prod(self.inputs[tensor.name].rms for tensor in self._problem.operands)
        return Bound(self._problem, self.data, self.arithmetic(self.chain, drift), term_rms, self._magnification)

    @property
    def exact(self) -> bool:
        return self.data.exact and self._bound.slack < self.data.quantum / 2

    @property
    def notes(self) -> Sequence[str]:  # type: ignore[override]
        notes = self._cache.notes if self._cache else []
        if (slack := self._bound.slack) and not self.data.terms:
            share = f"by up to {slack / self.data.quantum:.2g} of the smallest term"
            outcome = "exact means nearest to the right integer" if self.exact else "the check on integers is not exact"
            notes += [f"Note: this solver rounds even on integers, here {share}, so {outcome}."]
        return notes

    def ill_conditioned(self) -> str | None:
        return "loaded or subnormal data" if self._irregular and self._problem.pass_name != "bias_fwd" else None

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        problem, form, bound = self._problem, self._form, self._bound
        tiling = self._tiling(workers)
        if self.has_checksum:
            blocks = tiling.samples(problem.result, self.conditions.seed)
        else:
            blocks = tiling.probed(self.sample) if self.sample.partial else tiling.blocks()
        boxes, planes = list(map(form.result_box, blocks)), self._planes(memory)
        slots: Sequence[Callable[[Callable[[], Array]], Array]] = [lambda compute: compute()] * len(blocks)
        if self._cache and (self.data.complete or not self.probe) and not self.allows(Allowance.LOOSE_NAN):
            key = cache.digest(problem, (tiling.sizes, len(planes), self._reach), memory, workers)
            slots = list(self._cache.slots(key, [(len(planes), *box.shape) for box in boxes]))
        non_finite_lines = self._non_finite_lines(memory, workers)

        def sum_of(block: Tile, read: Reader) -> Array:
            return _sum(form, tiling, [(1, block)], read, workers)

        def add_up(block: Tile) -> Array:
            sums = [sum_of(block, read) for read in planes]
            return np.stack(sums) if len(sums) > 1 else sums[0][None]

        def undefined(block: Tile, box: Box) -> Array:
            """Where a non-finite value of the second operand meets padding, a kernel may skip it or multiply by 0."""
            of_first, of_second = (lines.within(box) for lines in non_finite_lines)
            if self.allows(Allowance.LOOSE_NAN):
                return np.asarray(of_first + of_second > 0)
            second = problem.plain.operands[1]
            counting = reader(problem, memory, np.float32, lambda t, values: ~np.isfinite(values) | (t != second))
            return np.asarray(of_second.any() and sum_of(block, counting) < of_second)

        def check(number: int) -> None:
            sums, *sizes = slots[number](lambda: add_up(blocks[number]))
            old = self._old(memory, [(1, boxes[number])])
            self._note_hazards(sums, sizes, old)
            error = bound.error(np.abs(sums), sizes, np.abs(old))
            if non_finite_lines:
                error = np.where(undefined(blocks[number], boxes[number]), ANY, error)
            expect(problem.result.name, boxes[number], self._blend(sums, old), error)

        with products.one_blas_thread():
            workers.share(check, range(len(blocks)), len(blocks))

    def compute_checksum(self, memory: Memory, workers: Workers, chains: Chains, expect: ExpectSum) -> None:
        problem, result, form, bound = self._problem, self._problem.result, self._form, self._bound
        tiling, read = self._tiling(workers), self._reader(memory)
        folds = tiling.folds(self.conditions.seed)

        def check(members: Members) -> None:
            boxes = [(sign, form.result_box(block)) for sign, block in members]
            sums = _sum(form, tiling, members, read, workers)
            stored, squares = np.zeros_like(sums), np.zeros_like(sums)
            for sign, box in boxes:
                values = read_box(memory, result, box, np.empty_like(sums))
                (np.add if sign > 0 else np.subtract)(stored, values, out=stored)
                # The stored value stands in for the exact one. A wrong one widens its bound by far less than its error.
                squares += bound.of_results(np.abs(values, out=values), np.abs(self._old(memory, [(1, box)]))) ** 2
            limit = 2 * np.sqrt(squares) + abs(problem.alpha) * self.data.quantum / 4
            expect(result.name, boxes[0][1], stored, self._blend(sums, self._old(memory, boxes)), limit)

        with products.one_blas_thread():
            workers.share(check, folds, len(folds))

    def _note_hazards(self, sums: Array, sizes: Sequence[Array], old: Array) -> None:
        problem = self._problem
        if sizes:
            growth = self._magnification.worst if self._magnification else 1
            self.hazards.overflow("a sum's terms", growth * sizes[0])
            if abs(problem.alpha) > 1:  # it magnifies the loss of their last digits
                self.hazards.underflow("a sum's terms", ULP * sizes[0] / problem.terms)
        for addend in (problem.alpha * (sizes[0] if sizes else sums), problem.beta * old) if problem.blends else ():
            self.hazards.overflow(f"a term of {problem.result.name}", addend)

    def _non_finite_lines(self, memory: Memory, workers: Workers) -> list[non_finite.Lines]:
        """For each operand, if any has such values."""
        if self._problem.is_bias or self._problem.dtype.whole:
            return []
        conv, lines = self._problem.plain, []
        for number, operand in enumerate(conv.operands):
            if operand.name in self.loaded:
                parts = non_finite.found_in(operand, memory, workers)
            else:
                parts = non_finite.planted_in(operand, self.data.planted.get(operand.name, {}))
            lines.append(non_finite.lines_of(conv, number, parts))
        return lines if any(one.counts.any() for one in lines) else []

    def _planes(self, memory: Memory) -> list[Reader]:
        """What is convolved: the operands; for irregular data also their sizes, and what each may lose to flushing."""
        problem = self._problem

        def subnormals_of(operand: Tensor) -> Transform:
            limit = problem.arithmetic_type(operand).smallest_normal
            return lambda tensor, values: finite_part(values) * (tensor.name != operand.name or np.abs(values) < limit)

        values, sizes = self._reader(memory), self._reader(memory, lambda tensor, values: np.abs(finite_part(values)))
        if not self._irregular or problem.dtype.whole:
            return [values]
        if self._reach:
            return [values, sizes_nearby(sizes, problem.plain.operands[0], self._reach)]
        flushable = (t for t in problem.operands if problem.arithmetic_type(t).size > 1 and not problem.is_bias)
        return [values, sizes, *(self._reader(memory, subnormals_of(operand)) for operand in flushable)]

    def _old(self, memory: Memory, boxes: Sequence[tuple[int, Box]]) -> Array:
        problem = self._problem
        if not problem.beta:
            return np.zeros(())
        return reader(problem, memory)(problem.tensor(f"old_{problem.result.name}"), boxes)

    def _blend(self, sums: Array, old: Array) -> Array:
        problem = self._problem
        if problem.dtype.whole and np.abs(sums).max() > problem.result.dtype.largest:
            raise UsageError(f"sums reach {np.abs(sums).max():.3g} here, too large to be computed in int32")
        return problem.alpha * sums + problem.beta * old if problem.blends else sums

    def _reader(self, memory: Memory, transform: Transform | None = None) -> Reader:
        """Sums of small integers are exact in float32 too."""
        return reader(self._problem, memory, np.float32 if self.data.exact else np.float64, transform)


def _sum(form: Form, tiling: Tiling, blocks: Members, read: Reader, workers: Workers) -> Array:
    parts = workers.map(lambda members: form.product(members, read), tiling.terms_of(blocks))
    total = next(parts).astype(np.float64, copy=False)
    for part in parts:
        total += part
    return total


REFERENCE = ConvReference
