"""What a history says of each problem, whatever its format."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from operator import mul
from pathlib import Path
from typing import NamedTuple

from mdriver.base.status import Status, StrEnum
from mdriver.results.history import change_points
from mdriver.results.history.runs import Observation, Problem, read_runs

_RUNS_AROUND = 5  # on each side of a step, whose clocks are compared
_LEAST_CLOCK_CHANGE = 0.02
_WORST_FIRST = ("failing", "slower", "recovered", "faster", "steady", "untimed")

Changed = dict[str, tuple[str, str]]  # by what it is, before and after


class Kind(StrEnum):
    FAILED = "failed"
    STEP = "step"
    DRIFT = "drift"


class Finding(NamedTuple):
    kind: Kind
    run: int  # the first that shows it
    last_run: int  # of a drift, or of failures in a row
    changed: Changed
    before_ms: float | None = None
    after_ms: float | None = None
    message: str = ""
    reproduce: str | None = None

    @property
    def ratio(self) -> float | None:
        return self.after_ms / self.before_ms if self.after_ms and self.before_ms else None


class Trend(NamedTuple):
    problem: Problem
    findings: list[Finding]  # in the order of the runs
    fitted: list[tuple[int, float]]  # the corners of a line: run and time
    noise: float | None
    threshold: float

    @property
    def last_run(self) -> int:
        return next(reversed(self.problem.seen))

    @property
    def times(self) -> dict[int, float]:
        return _times(self.problem)

    @property
    def ratio(self) -> float:
        """Of its latest time to its best, if it has lost more than the threshold since, or else to its first."""
        since = list(accumulate((finding.ratio or 1 for finding in reversed(self.findings)), mul, initial=1.0))
        return max(since) if max(since) > 1 + self.threshold else since[-1]

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind is Kind.FAILED]

    @property
    def state(self) -> str:
        if any(failure.last_run == self.last_run for failure in self.failures):
            return "failing"
        if abs(math.log(self.ratio)) > math.log1p(self.threshold):
            return "slower" if self.ratio > 1 else "faster"
        return "recovered" if self.findings else "steady" if self.fitted else "untimed"


class History:
    def __init__(self, paths: Sequence[Path], threshold: float, tell: Callable[[str], None]) -> None:
        self.threshold = threshold
        self.runs, problems = read_runs(paths, tell)
        prior = change_points.usual_noise(list(_times(problem).values()) for problem in problems)
        trends = (_trend(problem, prior, threshold) for problem in problems)
        self.trends = sorted(trends, key=lambda trend: (_WORST_FIRST.index(trend.state), -trend.ratio))

    @property
    def counts(self) -> dict[str, int]:
        return Counter(trend.state for trend in self.trends)

    @property
    def absent(self) -> list[Trend]:
        """From the latest run."""
        return [trend for trend in self.trends if trend.last_run < len(self.runs) - 1]


def _times(problem: Problem) -> dict[int, float]:
    return {run: seen.ms for run, seen in problem.seen.items() if seen.ms}


def _trend(problem: Problem, prior: float, threshold: float) -> Trend:
    findings = list(_failures(problem))
    if not (times := _times(problem)):
        return Trend(problem, findings, [], None, threshold)
    runs, timed = list(times), [problem.seen[run] for run in times]
    changes = [0, *(len(_changed(before, after)) for before, after in pairwise(timed))]
    fit = change_points.fit(list(times.values()), changes, prior, threshold)
    for start, end, before, after in fit.steps:
        clocks = _changed_clocks(timed[max(0, end - _RUNS_AROUND) : end], timed[end : end + _RUNS_AROUND])
        findings.append(
            Finding(Kind.STEP, runs[end], runs[end], _changed(timed[start], timed[end]) | clocks, before, after)
        )
    for start, end, before, after in fit.drifts:
        clocks = _changed_clocks(timed[start : start + _RUNS_AROUND], timed[max(0, end + 1 - _RUNS_AROUND) : end + 1])
        findings.append(
            Finding(Kind.DRIFT, runs[start], runs[end], _changed(timed[start], timed[end]) | clocks, before, after)
        )
    findings.sort(key=lambda finding: finding.run)
    return Trend(problem, findings, [(runs[place], ms) for place, ms in fit.corners], fit.noise, threshold)


def _failures(problem: Problem) -> Iterator[Finding]:
    """One for those in a row. What mdriver lacks is a failure only if it has run before."""
    sound: Observation | None = None
    current: Finding | None = None
    for run, seen in problem.seen.items():
        if seen.status.ok:
            if current:
                yield current
            sound, current = seen, None
        elif current:
            current = current._replace(last_run=run)
        elif sound or seen.status is not Status.UNSUPPORTED:
            message = f"{seen.status}: {seen.message}".removeprefix("failed: ").removesuffix(": ")
            changed = _changed(sound, seen) if sound else {}
            current = Finding(Kind.FAILED, run, run, changed, message=message, reproduce=seen.reproduce)
    if current:
        yield current


def _changed(before: Observation, after: Observation) -> Changed:
    if before.facts is after.facts:  # as nearly always
        return {}
    return {name: (old, new) for name, old in before.facts.items() if (new := after.facts.get(name, old)) != old}


def _changed_clocks(before: Sequence[Observation], after: Sequence[Observation]) -> Changed:
    """By the median of some runs, as a clock is read only once in each."""
    changed: Changed = {}
    sides = before, after
    if all(clocks := [[seen.core_mhz for seen in side if seen.core_mhz] for side in sides]):
        old, new = map(statistics.median_low, clocks)
        changed |= {"clock": (f"{old} MHz", f"{new} MHz")} if abs(new - old) > _LEAST_CLOCK_CHANGE * old else {}
    if all(flags := [[seen.throttled for seen in side if seen.throttled is not None] for side in sides]):
        was, now = ("yes" if statistics.median_low(side) else "no" for side in flags)
        changed |= {"throttled": (was, now)} if was != now else {}
    return changed
