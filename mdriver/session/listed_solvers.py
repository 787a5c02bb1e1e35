"""Every solver that a library lists, each in a run of its own. Only running its Find tells which those are."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from mdriver.base.status import Status
from mdriver.harness.job import Job
from mdriver.harness.outcome import ActiveSolver, Outcome, Ranked, Result, Stopped, Timed, Verified
from mdriver.harness.record import Solution

_FAR = 1.5  # times the best solver's time, from which Find's choice is remarked on


def each_listed_solver(
    job: Job, run: Callable[[Job], Outcome], skipped: Collection[str | None]
) -> Iterator[tuple[Job, Outcome]]:
    """The library's own choice comes first. It has to run even if it is `skipped`."""
    spec, find = job.selection.solver, job.selection.find
    first = job.run_by(spec.widened(), "chosen")
    runs = [(first, chosen := run(first))]
    if _name(chosen) not in skipped:
        yield runs[0]
    stop = chosen.last(Stopped)
    if find and not (find.immediate or _listed(chosen)) and stop and stop.status is Status.CRASHED:
        immediate = job.run_by(spec.widened(), "first listed")  # it lists them without launching any
        immediate = replace(immediate, selection=replace(immediate.selection, find=replace(find, immediate=True)))
        runs.append((immediate, run(immediate)))
        if _name(runs[1][1]) not in (None, *skipped):
            yield runs[1]
    done = {*skipped, *(_name(outcome) for _, outcome in runs)}
    for solution in (one for one in _listed(runs[-1][1]) if one.name not in done):
        one = job.run_by(spec.narrowed_to(str(solution.id)), solution.name)
        outcome = run(one)
        yield one, Outcome((*outcome.results, *_remarks(chosen, outcome, solution)))


def _name(outcome: Outcome) -> str | None:
    return solver.name if (solver := outcome.last(ActiveSolver)) else None


def _listed(outcome: Outcome) -> Sequence[Solution]:
    return ranked.solutions if (ranked := outcome.last(Ranked)) else ()


def _remarks(chosen: Outcome, other: Outcome, listed: Solution) -> Iterator[Result]:
    ranked, slow, fast = chosen.last(Ranked), chosen.last(Timed), other.last(Timed)
    if not (ranked and ranked.causes is not None and slow and fast and fast.samples.median_ms):
        return
    ratio = slow.samples.median_ms / fast.samples.median_ms
    if ratio < _FAR or other.last(Stopped) or any(call.faults for call in other.every(Verified)):
        return
    choice = ranked.solutions[0]
    cause = "; ".join(ranked.causes) or f"the library has {choice.time_ms:f} and {listed.time_ms:f} ms for them"
    yield Result(
        notes=[f"Note: Find chose {choice.name}, which takes {ratio:.1f} times as long as {listed.name}: {cause}."]
    )
