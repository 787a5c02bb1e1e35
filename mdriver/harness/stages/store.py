"""The last stage, after a pass: what was chosen by its time goes to the tuning database, if it has been verified."""

from collections.abc import Sequence
from dataclasses import replace

from mdriver.base.errors import StrayAccessError
from mdriver.base.status import Status
from mdriver.harness.bench import Bench
from mdriver.harness.job import Dumps
from mdriver.harness.outcome import Result
from mdriver.harness.selection.persistence import keep_ranking, keep_searched
from mdriver.harness.selection.race import Standing
from mdriver.harness.stages.plan import Plans
from mdriver.harness.stages.time import time_winner
from mdriver.harness.stages.verify import probe, verify
from mdriver.host_ref import reference_for


def store_winners(bench: Bench, plans: Plans, standings: Sequence[Standing]) -> None:
    """The first has been verified. A search has a winner for each of the other solvers too."""
    report, database = bench.context.report, plans.database
    report(Result(notes=keep_searched(database, standings[0])))
    right = [standings[0]]
    for other in standings[1:]:
        if other.search_ms is None or _passes(bench, plans, other):
            report(Result(notes=keep_searched(database, other)))
            right.append(other)
        else:
            variant = f"the fastest variant of {other.candidate.solver.name}, {dict(other.plan.variant)}"
            report(Result(notes=[f"Tuning: {variant}, gives a wrong result and was not kept."]))
    report(Result(notes=keep_ranking(database, right, bench.job.selection.tuning)))


def _passes(bench: Bench, plans: Plans, standing: Standing) -> bool:
    """By the job's own checks, of which nothing is reported."""
    job, plan = replace(bench.job, dumps=Dumps()), standing.plan
    bench = replace(bench, job=job, context=replace(bench.context, report=lambda result: None))
    reference = reference_for(job.problem, job.conditions)
    bench.memory.shift(False)
    bench.memory.poison_with(None)  # an earlier one may have written to the guards
    bench.fill(reference, plans.producers)
    try:
        subject = time_winner(bench, standing.candidate.solver, plan, reference)
        return verify(bench, subject).status is Status.PASSED and not any(
            probed.faults for probed in probe(bench, subject, plans.producers)
        )
    except StrayAccessError:  # which would count as a wrong result of the winner
        return False
