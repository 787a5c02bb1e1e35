"""Times the candidates' plans against each other. With one candidate and one plan it times nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from mdriver.core.plan import Plan
from mdriver.harness.record import Solution, TimeSource
from mdriver.harness.selection.candidates import Candidates, solution_of
from mdriver.harness.selection.variants import Candidate

_FINALISTS = 3
_SCREENING_SAMPLES, FINAL_SAMPLES = 5, 21  # of a search
_RACE_SAMPLES = 9
_CLOSE = 2.0  # a solver whose first sample is within this factor of the best one's is timed properly

TimePlan = Callable[[Candidate, Plan, int], float]  # the median, in milliseconds, of so many samples


@dataclass(frozen=True)
class Standing:
    """A candidate with its best plan."""

    candidate: Candidate
    plan: Plan
    search_ms: float | None = None  # if it was searched
    race_ms: float | None = None  # if it was timed against other solvers


def race(candidates: Candidates, time_plan: TimePlan) -> list[Standing]:
    """The winner first."""
    standings, times = [], []
    for candidate in candidates.ranked:
        standings.append(_best_plan(candidate, time_plan))
        if not candidates.race:
            return standings
        times.append(time_plan(candidate, standings[-1].plan, 1))
    close = _CLOSE * min(times)
    for place, one in enumerate(standings):
        if times[place] <= close:
            times[place] = time_plan(one.candidate, one.plan, _RACE_SAMPLES)
    timed = sorted(zip(times, standings, strict=True), key=lambda pair: pair[0])
    return [replace(one, race_ms=time_ms) for time_ms, one in timed]


def timed_solutions(standings: Sequence[Standing]) -> list[Solution]:
    return [
        solution_of(one.candidate, one.plan, one.race_ms, TimeSource.TIMED)
        for one in standings
        if one.race_ms is not None
    ]


def _best_plan(candidate: Candidate, time_plan: TimePlan) -> Standing:
    def fastest_first(plans: Sequence[Plan], samples: int) -> list[tuple[float, Plan]]:
        return sorted(((time_plan(candidate, plan, samples), plan) for plan in plans), key=lambda pair: pair[0])

    plans = candidate.plans
    if not candidate.searches:
        return Standing(candidate, fastest_first(plans, _RACE_SAMPLES)[0][1] if len(plans) > 1 else plans[0])
    finalists = [plan for _, plan in fastest_first(plans, _SCREENING_SAMPLES)[:_FINALISTS]]
    time_ms, plan = fastest_first(finalists, FINAL_SAMPLES)[0]
    return Standing(candidate, plan, search_ms=time_ms)
