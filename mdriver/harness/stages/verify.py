"""Judges the call whose results are in the buffers, and then runs the probes."""

from collections.abc import Iterator, Sequence

import numpy as np

from mdriver.base.status import Status
from mdriver.core.allowance import Allowance
from mdriver.core.plan import Plan
from mdriver.core.solver import Trait
from mdriver.harness import raw_files
from mdriver.harness.bench import Bench
from mdriver.harness.outcome import Probed, Probing, Verified
from mdriver.harness.probes import PROBES
from mdriver.harness.probes.prober import Prober
from mdriver.harness.stages.time import ToVerify
from mdriver.harness.timing.timer import Stopwatch


def verify(bench: Bench, subject: ToVerify) -> Verified:
    """Without verification, only the guards that were asked for are looked at."""
    memory, verifier, reference = bench.memory, subject.verifier, subject.reference
    if not verifier:
        return Verified(damage=list(memory.damaged_guards()) if bench.job.checking.buffer_check else ())
    if changed := verifier.changed_inputs():  # a reference of spoilt inputs would mislead
        return Verified(damage=[*changed, *memory.damaged_guards()])
    with Stopwatch() as verifying:
        checks, admitted_by = verifier.verdict(reference, "verifying")
    notes, dumps = list(reference.notes), bench.job.dumps
    if dumps.references:
        with raw_files.saving_references(dumps.references, memory, dumps.flag) as save, np.errstate(all="ignore"):
            reference.compute(memory, bench.workers, subject.tested.plan.chains(bench.job.problem), save)
        notes += [f"Wrote output to file {path}" for path in dumps.references.values()]
    damage, unchecked = list(memory.damaged_guards()), tuple(verifier.unchecked)
    notes += [*verifier.notes, *[_on_unchecked(unchecked, subject.tested.solver.name)] * bool(unchecked)]
    return Verified(checks, damage, verifying.ms, verifier.judge.needed, admitted_by, unchecked, notes=notes)


def _on_unchecked(names: Sequence[str], solver: str) -> str:
    verb, pronoun = ("is", "it") if len(names) == 1 else ("are", "them")
    return f"Note: {', '.join(names)} {verb} unchecked, as {solver} neither takes nor returns {pronoun}."


def probe(bench: Bench, subject: ToVerify, producers: Sequence[Plan]) -> Iterator[Probed]:
    """Those that apply, up to the first that fails. Its call is then in the buffers. They replace the inputs."""
    assert subject.verifier
    prober = Prober(subject.tested, subject.reference, subject.verifier, subject.earlier, producers)
    excused = Trait.EXCUSED_ON_HARD_DATA in bench.job.conditions.traits and not bench.job.checking.strict
    for name in bench.job.checking.probes:
        if excused and name.has_hard_data:
            subject.verifier.judge.granted = tuple(Allowance)
        bench.context.report(Probing(name))
        if probed := prober.run(name, PROBES[name]):
            yield probed
            if probed.status is Status.FAILED:
                return
    bench.context.report(Probing(None))
