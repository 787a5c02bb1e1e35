"""Holds a call's results against the reference, and its inputs against what they were."""

import zlib
from collections.abc import Iterator

import numpy as np

from mdriver.harness.buffers import DeviceTensors
from mdriver.harness.compare import Comparison
from mdriver.harness.progress import Counter, Progress
from mdriver.harness.record import Check, Damage
from mdriver.host_ref.boxes import read_box
from mdriver.host_ref.data import Array
from mdriver.host_ref.reference import WINDOW_ELEMENTS, Box, Expect, Place, Reference, Window
from mdriver.host_ref.workers import Workers
from mdriver.ops.tensor import Role

_CHECKSUM_ELEMENTS = 8 * WINDOW_ELEMENTS


class Verifier:
    """Made before the first call, when it takes checksums of the inputs."""

    def __init__(self, memory: DeviceTensors, workers: Workers, progress: Progress) -> None:
        self._memory, self._workers, self._progress = memory, workers, progress
        self._inputs = self.checksums(Role.INPUT)

    def checksums(self, role: Role) -> dict[tuple[str, int], int]:
        tensors = self._memory.having(role)
        pieces = [(tensor.name, start) for tensor in tensors for start in range(0, tensor.count, _CHECKSUM_ELEMENTS)]
        counter = Counter(self._progress, "taking checksums", len(pieces))

        def checksum(piece: tuple[str, int]) -> int:
            name, start = piece
            window = Window(start, (1, min(_CHECKSUM_ELEMENTS, self._memory.tensors[name].count - start)))
            counter.advance()
            return zlib.crc32(self._memory.read(name, window).view(np.uint8).data)

        return dict(zip(pieces, self._workers.map(checksum, pieces), strict=True))

    def changed_inputs(self) -> Iterator[Damage]:
        changed = (
            name for (name, start), now in self.checksums(Role.INPUT).items() if now != self._inputs[name, start]
        )
        return (Damage(name, "this input was changed") for name in dict.fromkeys(changed))

    def check(
        self, reference: Reference, chain: int, user_limit: float | None, also: Expect | None = None
    ) -> list[Check]:
        """One for each output, and if those are sampled, a checksum's for each. `also` sees what is expected."""
        memory, outputs = self._memory, self._memory.having(Role.OUTPUT)
        coverage = "sampled" if reference.sampled else "full"
        comparisons = {tensor.name: Comparison(tensor, coverage, reference.exact) for tensor in outputs}
        checksums = {t.name: Comparison(t, "checksum", reference.exact) for t in outputs if reference.sampled}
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
            reference.compute(memory, self._workers, chain, expect)
            if checksums:
                reference.compute_checksum(memory, self._workers, chain, lambda name, *s: checksums[name].add_sum(*s))
        limits = reference.rms_limit, user_limit, chain, reference.ill_conditioned(chain)
        return [comparison.verdict(*limits) for comparison in (*comparisons.values(), *checksums.values())]
