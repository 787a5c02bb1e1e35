"""What the probes are made of: calling the plan on some data, judging that call, and keeping count."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from mdriver.base.errors import UsageError, UsersCodeError
from mdriver.core.allowance import Allowances
from mdriver.core.plan import Plan
from mdriver.core.probe import Probe
from mdriver.core.solver import Trait
from mdriver.core.tensor import Role
from mdriver.harness.outcome import Probed
from mdriver.harness.record import Check, Damage, ProbeResult, ProbeStatus
from mdriver.harness.timing.timer import Stopwatch
from mdriver.harness.under_test import UnderTest
from mdriver.harness.verification.digests import Kept
from mdriver.harness.verification.judge import Verdict
from mdriver.harness.verification.verifier import Verifier
from mdriver.host_ref.lib.planting import plant
from mdriver.host_ref.lib.probe_data import ProbeData
from mdriver.host_ref.lib.reference import Reference


class _Caught(Exception):
    """Its text says which call was wrong."""


@dataclass
class Findings:
    """Of one probe, so far."""

    probe: Probe
    calls: int = 0
    sampled: bool = False
    inconclusive: str = ""
    deterministic: bool | None = None
    checks: list[Check] = field(default_factory=list)  # those for the record
    damage: Sequence[Damage] = ()
    admitted_by: Allowances = ()
    notes: list[str] = field(default_factory=list)


class Prober:
    """It is made after the first check has passed, while that call's outputs are in the buffers."""

    findings: Findings

    def __init__(
        self,
        tested: UnderTest,
        reference: Reference,
        verifier: Verifier,
        earlier: Sequence[Kept],
        producers: Sequence[Plan],
    ) -> None:
        self._producers = producers
        self.tested, self.reference, self.verifier, self.earlier = tested, reference, verifier, earlier
        self.bench, self.memory = tested.bench, tested.bench.memory
        self.right = {verifier.digests.of(Role.OUTPUT)}  # digests of results that have passed, on the first inputs

    def run(self, probe: Probe, body: Callable[["Prober"], None]) -> Probed | None:
        """None if it does not apply."""
        found = self.findings = Findings(probe)
        status, detail = ProbeStatus.PASSED, ""
        self.bench.begin(self._stage)
        with Stopwatch() as probing:
            try:
                body(self)
            except _Caught as caught:
                status, detail = ProbeStatus.FAILED, str(caught)
        if found.inconclusive and not detail:
            status, detail = ProbeStatus.INCONCLUSIVE, found.inconclusive
        if not (found.calls or detail):
            return None
        return Probed(
            [replace(check, probe=probe) for check in found.checks],
            found.damage,
            probing.ms,
            self.verifier.judge.needed,
            found.admitted_by,
            notes=found.notes,
            probe=probe,
            result=ProbeResult(status, found.calls, found.sampled, detail),
            deterministic=found.deterministic,
        )

    @property
    def _stage(self) -> str:
        return f"probing ({self.findings.probe})"

    def call(self) -> None:
        self.findings.calls += 1
        self.tested.call()

    def call_on(self, data: ProbeData) -> Reference:
        """Returns the reference for that call."""
        bench, found = self.bench, self.findings
        reference = self.tested.reference = self.reference.on(found.probe, data)
        bench.generate(reference, f"{found.probe} {found.calls}")
        for name, values in data.planted.items():
            plant(self.memory, self.memory.tensors[name], values)
        bench.produce(self._producers, given=[*data.inputs, *data.planted])
        bench.prepare_inputs(reference.allowing(self.verifier.judge.granted))
        self.verifier.note_inputs()
        if data.problem != self.tested.other_problem or Trait.READS_WHEN_BOUND in reference.conditions.traits:
            self.tested.bind_again(data.problem)
        else:
            self.tested.set_up()
        self.call()
        found.sampled |= reference.sampled
        self.require_intact(f"a call on {data.what}")
        return reference

    def try_each(self, every: Iterable[ProbeData]) -> None:
        for data in every:
            if data.only_under not in (None, *self.verifier.judge.needed):
                continue
            if data.inconclusive:
                self.findings.inconclusive = data.inconclusive
                continue
            try:
                self.require_right(self.call_on(data), f"a call on {data.what}")
            except UsersCodeError:
                raise
            except UsageError as beyond_the_reference:  # such as sums that fp32 cannot hold
                self.findings.inconclusive = f"on {data.what}, {beyond_the_reference}"

    def require_intact(self, what: str) -> None:
        if damage := [*self.verifier.changed_inputs(), *self.memory.damaged_guards()]:
            self.fail(what, damage)

    def require_right(self, reference: Reference, what: str) -> None:
        verdict = self.verifier.verdict(reference, self._stage)
        self.require_passed(verdict, what)
        if reference.data.complete and not reference.data.terms:  # it adds to what the first check has covered
            self.findings.checks += verdict.checks
            self.findings.notes += reference.allowing(self.verifier.judge.needed).notes

    def require_passed(self, verdict: Verdict, what: str) -> None:
        if not all(check.passed for check in verdict.checks):
            self.findings.checks, self.findings.admitted_by = verdict
            self.fail(what)

    def fail(self, what: str, damage: Sequence[Damage] = ()) -> None:
        self.findings.damage = damage
        raise _Caught(what)
