"""Finds steps and drifts in a series of times, by optimal partitioning into level and sloping segments.

All of it is in logarithms, so that noise and changes are relative. Places are indices into the series.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# What a step and a slope must take off the squared residuals, in units of the noise's variance.
_STEP_PENALTY, _SLOPE_PENALTY = 12.5, 10.0
_SHORTEST_SLOPE = 8  # runs; a shorter one would blur a step
_OUTLIER, _KEPT = 4.0, 2.0  # standard deviations beyond both neighbours: of an outlier, and what stays of it
_LEAST_PRIOR, _PRIOR_RUNS = 0.02, 4  # the noise that is assumed at first, and as how many runs that counts
_LONG_SERIES = 30  # runs
_MOVE_PENALTY = 6.0  # the most that it may cost to move a step to a run in which something changed
# Of the difference of two normal variables, in standard deviations of each: its median size, and its first quartile.
_MEDIAN_DIFFERENCE, _QUARTILE_DIFFERENCE = 0.954, 0.451


class Shift(NamedTuple):
    """A step goes from one run to the next. A drift takes longer."""

    start: int
    end: int
    before: float  # the fitted times
    after: float


class Fit(NamedTuple):
    steps: list[Shift]
    drifts: list[Shift]
    corners: list[tuple[int, float]]  # of the fitted line
    noise: float  # the standard deviation from run to run


class _Segment(NamedTuple):
    start: int
    stop: int
    slopes: bool

    @property
    def variance_of_end(self) -> float:
        """Of the fit at its first or last run, in units of the noise's."""
        return (4 if self.slopes else 1) / (self.stop - self.start)


def usual_noise(series: Iterable[Sequence[float]]) -> float:
    """Of a whole history. A short one may consist mostly of steps, which must not be taken for its noise."""
    differences = np.concatenate([np.empty(0), *(np.diff(np.log(times)) for times in series)])
    if not differences.size:
        return _LEAST_PRIOR
    of_the_least = np.quantile(abs(differences), 0.25, method="lower") / _QUARTILE_DIFFERENCE
    return max(_LEAST_PRIOR, min(_spread(differences), float(of_the_least)))


def fit(times: Sequence[float], changes: Sequence[int], prior: float, threshold: float) -> Fit:
    """`changes` counts for each run what else changed with it. `threshold` is the least change, as a fraction."""
    every = np.log(times)
    differences = np.diff(every)
    rough = _spread(differences) if len(times) > 3 else prior
    noise, freedom = _with_prior(rough**2 * len(differences), len(differences), prior)
    y, usual_outlier = _winsorised(every, noise)
    costs = _squared_residuals(y)
    for _ in range(2):  # the residuals tell the noise better than the differences
        # As with Student's t, a variance from few runs needs a wider margin.
        unit = noise**2 * (1 + (_STEP_PENALTY + 1) / (2 * freedom))
        segments = _partition(*costs, unit)
        fitted, parameters = _fitted(y, segments), sum(1 + segment.slopes for segment in segments)
        residuals = np.clip(every - fitted, -_OUTLIER * noise, _OUTLIER * noise)
        noise, freedom = _with_prior(float(residuals @ residuals), len(y) - parameters, prior)
    least = math.log1p(threshold)
    segments = _without_halfway_runs(fitted, segments, least)
    segments = _moved_to_changes(y, _fitted(y, segments), segments, changes, unit)
    fitted = _fitted(y, segments)

    def is_step(before: _Segment, after: _Segment) -> bool:
        jump = abs(fitted[after.start] - fitted[before.stop - 1])
        if before.stop == 1 or after.start == len(y) - 1:  # a lone run at an end may be one more outlier
            return bool(jump > max(least, usual_outlier))
        doubt = _STEP_PENALTY * unit * (before.variance_of_end + after.variance_of_end)
        return bool(jump > least and (jump**2 > doubt or not (before.slopes or after.slopes)))

    def shift(start: int, end: int) -> Shift:
        return Shift(start, end, math.exp(fitted[start]), math.exp(fitted[end]))

    steps = [after.start for before, after in pairwise(segments) if is_step(before, after)]
    drifts = _drifts(fitted, segments, steps, least)
    ends = (end for segment in segments for end in (segment.start, segment.stop - 1))
    corners = [(end, math.exp(fitted[end])) for end in ends]
    return Fit([shift(at - 1, at) for at in steps], [shift(*drift) for drift in drifts], corners, noise)


def _spread(differences: Floats) -> float:
    """The noise behind them, whatever the slope and a few steps."""
    return float(np.median(abs(differences - np.median(differences)))) / _MEDIAN_DIFFERENCE


def _with_prior(squares: float, freedom: int, prior: float) -> tuple[float, int]:
    """The noise, and its degrees of freedom. The history's counts for more where a long series bears it out."""
    agrees = freedom >= _LONG_SERIES and abs(squares / freedom / prior**2 - 1) < 2.5 * math.sqrt(2 / freedom)
    weight = 3 * freedom if agrees else _PRIOR_RUNS
    return math.sqrt((squares + weight * prior**2) / (freedom + weight)), freedom + weight


def _winsorised(y: Floats, noise: float) -> tuple[Floats, float]:
    """With each run that lies beyond both neighbours drawn towards them; and a height that two outliers reach."""
    heights = np.zeros_like(y)
    if len(y) > 2:
        heights[1:-1] = y[1:-1] - np.median([y[:-2], y[1:-1], y[2:]], axis=0)
    second, kept = float(np.sort(abs(heights))[-2:][0]), np.clip(heights, -_KEPT * noise, _KEPT * noise)
    return y - heights + kept, second if second > _OUTLIER * noise else 0.0


def _squared_residuals(y: Floats) -> tuple[Floats, Floats]:
    """Of a level and of a line through y[start:stop], at [stop, start]."""
    y, x = y - y.mean(), np.arange(len(y) + 1.0)
    running = (np.concatenate([[0], np.cumsum(terms)]) for terms in (y, y * y, x[:-1] * y))
    sum_y, sum_yy, sum_xy = (np.subtract.outer(sums, sums) for sums in running)
    count = np.maximum(np.subtract.outer(x, x), 1)
    level = sum_yy - sum_y**2 / count
    covariance = sum_xy - (x + (count - 1) / 2) * sum_y
    line = level - 12 * covariance**2 / np.maximum(count * (count**2 - 1), 1)
    return level, np.where(count < max(4, min(len(y), _SHORTEST_SLOPE)), np.inf, line)


def _partition(level: Floats, line: Floats, unit: float) -> list[_Segment]:
    costs = np.minimum(level, line + _SLOPE_PENALTY * unit) + _STEP_PENALTY * unit
    best, starts = np.zeros(len(costs)), [0]
    for stop in range(1, len(costs)):
        totals = best[:stop] + costs[stop, :stop]
        starts.append(int(totals.argmin()))
        best[stop] = totals[starts[-1]]
    segments, stop = [], len(costs) - 1
    while stop:
        start = starts[stop]
        segments.append(_Segment(start, stop, bool(line[stop, start] + _SLOPE_PENALTY * unit < level[stop, start])))
        stop = start
    return segments[::-1]


def _fitted(y: Floats, segments: Sequence[_Segment]) -> Floats:
    parts = []
    for start, stop, slopes in segments:
        x = np.arange(stop - start) - (stop - start - 1) / 2
        parts.append(y[start:stop].mean() + x * (x @ y[start:stop] / (x @ x) if slopes else 0))
    return np.concatenate(parts)


def _without_halfway_runs(fitted: Floats, segments: Sequence[_Segment], least: float) -> list[_Segment]:
    """A lone run close to a neighbour joins that, or it could split a step into two that are too small to count."""
    starts = {segment.start: segment.slopes for segment in segments}
    for at in (segment.start for segment in segments[1:-1] if segment.stop - segment.start == 1):
        back, ahead = abs(np.diff(fitted[at - 1 : at + 2]))
        if min(back, ahead) <= least and at in starts:
            del starts[at]
            if ahead < back:
                starts[at] = starts.pop(at + 1)
    return [_Segment(start, stop, starts[start]) for start, stop in pairwise([*sorted(starts), len(fitted)])]


def _moved_to_changes(
    y: Floats, fitted: Floats, segments: Sequence[_Segment], changes: Sequence[int], unit: float
) -> list[_Segment]:
    """Noise can put a step a run or two from its cause. It goes there if the times fit nearly as well."""
    moved = [segments[0]]
    for after in segments[1:]:
        before, at = moved.pop(), after.start
        gains = (y - fitted[at - 1]) ** 2 - (y - fitted[at]) ** 2  # of having each run behind the step
        near = [to for to in (at, at - 1, at + 1, at - 2, at + 2) if before.start < to < after.stop]
        affordable = [to for to in near if gains[at:to].sum() - gains[to:at].sum() < _MOVE_PENALTY * unit]
        to = max(affordable, key=lambda to: changes[to])
        moved += [before._replace(stop=to), after._replace(start=to)]
    return moved


def _drifts(
    fitted: Floats, segments: Sequence[_Segment], steps: Sequence[int], least: float
) -> Iterator[tuple[int, int]]:
    """Between two steps, the runs over which slopes and lesser steps add up to enough."""
    # A lone run at an end that is no step is no drift either.
    first = 1 if len(segments) > 1 and segments[0].stop == 1 else 0
    last = len(fitted) - (1 if len(segments) > 1 and segments[-1].start == len(fitted) - 1 else 0)
    for start, stop in pairwise(sorted({first, *(at for at in steps if first <= at <= last), last})):
        if moves := np.flatnonzero(np.diff(fitted[start:stop])).tolist():
            begin, end = start + moves[0], start + moves[-1] + 1
            if abs(fitted[end] - fitted[begin]) > least and end > begin + 1:
                yield begin, end
