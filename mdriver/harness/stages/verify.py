"""Judges the call whose results are in the buffers, and makes the further calls that the verdict needs."""

from mdriver.core.tensor import Role
from mdriver.harness import raw_files
from mdriver.harness.bench import Bench
from mdriver.harness.outcome import PassedSoFar, Verified
from mdriver.harness.record import Check
from mdriver.harness.stages.time import UnderTest
from mdriver.harness.timing.timer import Stopwatch
from mdriver.harness.verification.verifier import Verifier


def verify(bench: Bench, tested: UnderTest) -> Verified:
    """Without verification, only the guards that were asked for are looked at."""
    memory, verifier = bench.memory, tested.verifier
    if not verifier:
        return Verified(damage=list(memory.damaged_guards()) if bench.job.checking.buffer_check else ())
    with Stopwatch() as verifying:
        changed = list(verifier.changed_inputs())
        checks = [] if changed else _checks(bench, tested, verifier)  # a reference of spoilt inputs would mislead
    written = (f"Wrote output to file {path}" for path in bench.job.dumps.references.values())
    notes = [*tested.reference.notes, *written] if checks else []
    return Verified(checks, [*changed, *memory.damaged_guards()], verifying.ms, notes=notes)


def verify_on_integers(bench: Bench, tested: UnderTest) -> Verified | None:
    """If the reference asks for it. This replaces the inputs."""
    memory, longest = bench.memory, max(tested.chains.values())
    if not (exact := tested.reference.on_integers(longest)):
        return None
    bench.generate(exact)
    exact.prepare(memory, bench.workers, longest)
    verifier = Verifier(memory, bench.workers, bench.context.progress)
    memory.reset_outputs()
    tested.call()
    if damage := [*verifier.changed_inputs(), *memory.damaged_guards()]:
        return Verified(damage=damage)
    return Verified(verifier.check(exact, tested.chains, None), notes=exact.notes)


def _checks(bench: Bench, tested: UnderTest, verifier: Verifier) -> list[Check]:
    dumps = bench.job.dumps

    def check() -> list[Check]:
        with raw_files.saving_references(dumps.references, bench.memory, dumps.flag) as save:
            return verifier.check(tested.reference, tested.chains, bench.job.checking.rms_limit, also=save)

    checks = check()
    if not (tested.has_workspace and all(one.passed for one in checks)):
        return checks
    # Timed calls met a used workspace, so such a call must be right too. Equal bits spare a second check.
    bench.context.report(PassedSoFar(checks))
    before = verifier.checksums(Role.OUTPUT)
    bench.memory.reset_outputs()
    tested.call()
    return checks if verifier.checksums(Role.OUTPUT) == before else check()
