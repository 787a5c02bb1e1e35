"""Times the solver that the job's own is held against. Its results are not checked."""

from mdriver.base.errors import KernelError, StrayAccessError, UnsupportedError, WaitTimedOut
from mdriver.harness.bench import Bench
from mdriver.harness.outcome import Baseline, GaveUp, Result
from mdriver.harness.selection.candidates import Candidates
from mdriver.harness.selection.race import race
from mdriver.harness.stages.plan import no_baseline

_STAGE = "timing the peer"


def time_baseline(bench: Bench, candidates: Candidates) -> Result:
    against, op = bench.job.timing.against, bench.job.problem.op
    assert against
    try:
        winner, *_ = race(candidates, lambda _, plan, count: bench.time(plan, against, _STAGE, count)[0].median_ms)
        samples, implementation = bench.time(winner.plan, against, _STAGE)
    except UnsupportedError as error:  # a library may refuse only when it is called
        return no_baseline(error)
    except WaitTimedOut as error:
        return GaveUp(stops=False, notes=[f"Note: no peer is timed: {error}."])
    except StrayAccessError as error:  # which would count as a wrong result of the job's own solver
        raise KernelError(f"{bench.memory.blame(error) or error}, while {_STAGE}") from error
    solver = winner.candidate.solver
    name = solver.name if solver.id or not winner.plan.call else implementation
    notes = [note.replace("Note:", "Note: for the peer,", 1) for note in candidates.notes]
    notes += [f"Note: the peer runs {solver.name}."] * bool(solver.id)
    return Baseline(against.provider.owner_of(op), name, samples, notes=notes)
