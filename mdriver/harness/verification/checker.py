"""Holds the outputs that are in memory against a reference. This needs no device."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.base.progress import Counter, Progress, no_progress
from mdriver.core.allowance import Allowance, Allowances
from mdriver.core.conditions import Coverage
from mdriver.core.plan import Chains
from mdriver.core.tensor import Role, Tensor
from mdriver.harness.record import Check, Element
from mdriver.harness.verification.compare import Comparison
from mdriver.harness.verification.judge import Judge, Verdict
from mdriver.host_ref.lib.bounds import ANY
from mdriver.host_ref.lib.boxes import read_box
from mdriver.host_ref.lib.data import Array, numpy_type
from mdriver.host_ref.lib.reference import Box, Memory, Place, Reference, Share, Window
from mdriver.host_ref.lib.workers import Workers

# Takes an output's name, a place, what is stored there in the output's own type, and the rest of `Expect`.
Visit = Callable[[str, Place, Array, Array, Array], None]

_LOOSE = 0.05  # of a result, beyond the rounding to its type


class Tensors(Memory, Protocol):
    @property
    def tensors(self) -> Mapping[str, Tensor]: ...

    def poison_of(self, tensor: Tensor) -> int: ...


class Checker:
    def __init__(
        self,
        memory: Tensors,
        workers: Workers,
        chains: Chains,
        granted: Allowances,
        rms_limit: float | None,
        progress: Progress = no_progress,
    ) -> None:
        self._memory, self._workers, self._chains = memory, workers, chains
        self._rms_limit, self._progress = rms_limit, progress
        self.judge = Judge(granted)
        self.unchecked: Collection[str] = ()  # outputs that nobody has computed
        self.notes: list[str] = []  # on the last verdict

    @property
    def outputs(self) -> list[Tensor]:
        return [t for t in self._memory.tensors.values() if t.role is Role.OUTPUT and t.name not in self.unchecked]

    def verdict(self, reference: Reference, stage: str) -> Verdict:
        if missing := next((name for name in reference.needed_outputs if name in self.unchecked), None):
            raise UsageError(f"the other outputs can be judged only together with {missing}, so give that too")
        return self.judge.verdict(lambda allowed, hasty: self._checks(reference.allowing(allowed), stage, hasty))

    def visit_results(self, reference: Reference, visit: Visit) -> None:
        memory = self._memory

        def expect(name: str, place: Place, expected: Array, arithmetic_error: Array) -> None:
            if name in self.unchecked:
                return
            tensor = memory.tensors[name]
            if isinstance(place, Box):
                stored = read_box(memory, tensor, place, np.empty_like(expected, numpy_type(tensor.dtype)))
            else:
                stored = memory.read(name, place)
            visit(name, place, stored, expected, arithmetic_error)

        seen: Memory = _InfinitiesAsNan(memory) if reference.allows(Allowance.LOOSE_NAN) else memory
        with np.errstate(all="ignore"):
            reference.compute(seen, self._workers, self._chains, expect)

    def _checks(self, reference: Reference, stage: str, hasty: bool) -> list[Check]:
        """One for each output, then any checksums and shares."""
        memory, outputs = self._memory, self.outputs

        def compared(coverage: Coverage) -> dict[str, Comparison]:
            return {t.name: Comparison(t, reference, coverage, memory.poison_of(t), hasty) for t in outputs}

        comparisons = compared(Coverage.SAMPLED if reference.sampled else Coverage.FULL)
        checksums = compared(Coverage.CHECKSUM) if reference.has_checksum else {}
        overflows = any(map(reference.allows, reference.data.overflows_under))
        counter = Counter(self._progress, stage, 0 if reference.sampled else sum(t.count for t in outputs))

        def compare(name: str, place: Place, stored: Array, expected: Array, error: Array) -> None:
            comparisons[name].add(place, stored, expected, np.full_like(expected, ANY) if overflows else error)
            counter.advance(expected.size)

        self.visit_results(reference, compare)
        with np.errstate(all="ignore"):
            if checksums:
                workers = self._workers
                reference.compute_checksum(memory, workers, self._chains, lambda name, *s: checksums[name].add_sum(*s))
            shares = reference.shares()
        checks = (
            one.verdict(self._rms_limit, self._chains[one.tensor.name])
            for one in (*comparisons.values(), *checksums.values())
        )
        every = [*map(partial(self._with_operands, reference.operands), checks), *checks_of(shares)]
        self.notes = [note for one in comparisons.values() if (note := _on_loose_bounds(one))]
        return every

    def _with_operands(self, names: Sequence[str], check: Check) -> Check:
        if not check.wrong:
            return check
        memory, box = self._memory, Box(tuple(range(index, index + 1) for index in check.worst.index))
        values = {name: read_box(memory, memory.tensors[name], box, np.empty(box.shape)).item() for name in names}
        return replace(check, worst=replace(check.worst, operands=values))


@dataclass(frozen=True)
class _InfinitiesAsNan:
    """Through it, a reference gives NaN for all that depends on a non-finite input."""

    memory: Tensors

    def read(self, name: str, window: Window) -> Array:
        values = self.memory.read(name, window)
        if not self.memory.tensors[name].dtype.whole:
            values[np.isinf(values)] = np.nan
        return values

    def write(self, name: str, window: Window, values: Array) -> None:
        raise AssertionError("computing a reference writes nothing")


def _on_loose_bounds(comparison: Comparison) -> str | None:
    if not (looseness := comparison.looseness) > _LOOSE + comparison.tensor.dtype.epsilon:
        return None
    share = f"{looseness:.0%} of" if looseness < 1 else "more than"
    name = comparison.tensor.name
    return f"Note: on these data the bound of {name} is {share} its size, so only a gross fault can show in it."


def checks_of(shares: Iterable[Share]) -> list[Check]:
    def check(share: Share) -> Check:
        difference = abs(share.found - share.expected)
        worst = Element((), share.found, share.expected, share.bound, difference / share.bound)
        passed = worst.ratio <= 1
        figures = difference, math.inf, None, difference
        return Check(share.name, passed, *figures, worst, int(not passed), 1, Coverage.SHARE, statistic=share.what)

    return list(map(check, shares))
