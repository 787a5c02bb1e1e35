"""Holds a call's results against the reference, and its inputs against what they were."""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mdriver.base.progress import Counter, Progress
from mdriver.core.conditions import Coverage
from mdriver.core.plan import Chains
from mdriver.core.tensor import Role
from mdriver.harness.buffers import DeviceTensors
from mdriver.harness.record import Check, Damage, Element
from mdriver.harness.verification.compare import Comparison
from mdriver.host_ref.lib.boxes import read_box
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import Box, Expect, Place, Reference, Share, Window, pieces
from mdriver.host_ref.lib.workers import Workers


class Verifier:
    """Made before the first call, when it takes checksums of the inputs."""

    def __init__(self, memory: DeviceTensors, workers: Workers, progress: Progress) -> None:
        self._memory, self._workers, self._progress = memory, workers, progress
        self._inputs = self.checksums(Role.INPUT)

    def checksums(self, role: Role) -> dict[tuple[str, Window], int]:
        places = [(tensor.name, window) for tensor in self._memory.having(role) for window in pieces(tensor.extent)]
        counter = Counter(self._progress, "taking checksums", len(places))

        def checksum(place: tuple[str, Window]) -> int:
            counter.advance()
            return zlib.crc32(self._memory.read(*place).view(np.uint8).data)

        return dict(zip(places, self._workers.map(checksum, places), strict=True))

    def changed_inputs(self) -> Iterator[Damage]:
        changed = (place[0] for place, now in self.checksums(Role.INPUT).items() if now != self._inputs[place])
        return (Damage(name, "this input was changed") for name in dict.fromkeys(changed))

    def check(
        self, reference: Reference, chains: Chains, user_limit: float | None, also: Expect | None = None
    ) -> list[Check]:
        """One for each output, then any checksums and shares. `also` sees what is expected."""
        memory, outputs = self._memory, self._memory.having(Role.OUTPUT)
        coverage = Coverage.SAMPLED if reference.sampled else Coverage.FULL
        rules = reference.exact, reference.selects, reference.non_finite
        comparisons = {tensor.name: Comparison(tensor, coverage, *rules) for tensor in outputs}
        checksums = {t.name: Comparison(t, Coverage.CHECKSUM, reference.exact) for t in outputs if reference.sampled}
        stage = "verifying on integers" if reference.exact else "verifying"
        counter = Counter(self._progress, stage, 0 if reference.sampled else sum(tensor.count for tensor in outputs))

        def expect(name: str, place: Place, expected: Array, arithmetic_error: Array) -> None:
            if isinstance(place, Box):
                stored = read_box(memory, memory.tensors[name], place, np.empty_like(expected))
            else:
                stored = memory.read(name, place)
            comparisons[name].add(place, stored, expected, arithmetic_error)
            if also:
                also(name, place, expected, arithmetic_error)
            counter.advance(expected.size)

        with np.errstate(all="ignore"):
            reference.compute(memory, self._workers, chains, expect)
            if checksums:
                reference.compute_checksum(memory, self._workers, chains, lambda name, *s: checksums[name].add_sum(*s))

        def verdict(comparison: Comparison) -> Check:
            name = comparison.tensor.name
            limits = reference.rms_limit_of(name), user_limit, chains[name], reference.ill_conditioned(chains[name])
            return self._with_operands(comparison.verdict(*limits), reference.operands)

        return [*map(verdict, (*comparisons.values(), *checksums.values())), *map(_check_of, reference.shares())]

    def _with_operands(self, check: Check, names: Sequence[str]) -> Check:
        if not check.wrong:
            return check
        memory, box = self._memory, Box(tuple(range(index, index + 1) for index in check.worst.index))
        values = {name: read_box(memory, memory.tensors[name], box, np.empty(box.shape)).item() for name in names}
        return replace(check, worst=replace(check.worst, operands=values))


def _check_of(share: Share) -> Check:
    difference = abs(share.found - share.expected)
    worst = Element((), share.found, share.expected, share.bound, difference / share.bound)
    passed = worst.ratio <= 1
    return Check(share.name, passed, difference, math.inf, None, difference, worst, int(not passed), 1, Coverage.SHARE)
