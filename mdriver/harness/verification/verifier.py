"""Checks a call on a device: its results, and whether its inputs are what they were."""

from mdriver.core.allowance import Allowances
from mdriver.core.plan import Chains
from mdriver.core.tensor import Role
from mdriver.harness.bench import Bench
from mdriver.harness.record import Damage
from mdriver.harness.verification.checker import Checker
from mdriver.harness.verification.digests import Digests


class Verifier(Checker):
    """Made before the first call, when it takes note of the inputs."""

    def __init__(self, bench: Bench, chains: Chains, granted: Allowances) -> None:
        rms_limit, progress = bench.job.checking.rms_limit, bench.context.progress
        super().__init__(bench.memory, bench.workers, chains, granted, rms_limit, progress)
        self.digests, self._inputs = Digests(bench), bench.memory.having(Role.INPUT)
        self.note_inputs()

    def note_inputs(self) -> None:
        self._noted = self.digests.of(Role.INPUT)

    def changed_inputs(self) -> list[Damage]:
        inputs = zip(self._inputs, self._noted, self.digests.of(Role.INPUT), strict=True)
        return [Damage(tensor.name, "this input was changed") for tensor, before, now in inputs if before != now]
