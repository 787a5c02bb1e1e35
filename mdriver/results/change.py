"""Whether two sets of samples differ by more than a threshold. docs/compare.md gives the reasons."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from mdriver.base.status import StrEnum
from mdriver.harness.record import Clock, Record
from mdriver.harness.timing.noise import median_interval

_LEAST_ON_A_GPU_MS = 0.0005  # a process's events have an offset of their own, which its samples cannot show
_SCATTER = 3 * 1.4826  # three standard deviations, in median absolute deviations
_LONE_SAMPLE = 0.5  # how far off a time is taken to be whose samples are too few to tell


class Verdict(StrEnum):
    """Of a row of the comparison, in the order of its table."""

    BROKEN = "broken"
    MISSING = "missing"
    SLOWER = "slower"
    UNCLEAR = "unclear"
    UNTIMED = "untimed"
    NO_RESULT = "no result"
    FASTER = "faster"
    FIXED = "mended"  # scripts read this word
    NEW = "new"
    SAME = "same"


class Change(NamedTuple):
    verdict: Verdict  # faster, slower, same or unclear
    ratio: float  # of the new time to the old
    interval: tuple[float, float] | None  # of the ratio, with 95% confidence; None without samples to tell it
    single_average: bool = False  # on either side, which is taken as it is


class _Median(NamedTuple):
    ms: float
    below: float  # how far the true one may lie from it
    above: float
    single_average: bool = False


def change_between(old: Record, new: Record, threshold: float, runs_ms: Sequence[float] = ()) -> Change:
    """Both have a time. `threshold` is a fraction of the old one. `old` stands for baselines with the `runs_ms`."""
    assert old.time_ms and new.time_ms
    before, after = _median(old), _median(new)
    if not (before and after):
        return Change(Verdict.UNCLEAR, new.time_ms / old.time_ms, None)
    difference = after.ms - before.ms
    least = difference - math.hypot(after.below, before.above)
    most = difference + math.hypot(after.above, before.below)
    on_a_gpu = Clock.EVENTS in (_clock(old), _clock(new))
    margin = max(threshold * before.ms, _LEAST_ON_A_GPU_MS * on_a_gpu)
    runs_ms = runs_ms or [before.ms]
    scatter = _SCATTER * statistics.median_low(abs(ms - old.time_ms) for ms in runs_ms)
    if difference > margin and least > margin / 2 and (difference > scatter or after.ms > max(runs_ms) + margin):
        verdict = Verdict.SLOWER
    elif difference < -margin and most < -margin / 2 and (difference < -scatter or after.ms < min(runs_ms) - margin):
        verdict = Verdict.FASTER
    elif len(runs_ms) > 1 and min(runs_ms) <= after.ms <= max(runs_ms):
        verdict = Verdict.SAME
    else:  # equal samples are one measurement, as in a file that is compared with its copy
        verdict = (
            Verdict.SAME
            if (-margin <= least and most <= margin) or old.samples_ms == new.samples_ms
            else Verdict.UNCLEAR
        )
    singles = before.single_average, after.single_average
    interval = None if all(singles) else (max(0, 1 + least / before.ms), 1 + most / before.ms)
    return Change(verdict, after.ms / before.ms, interval, any(singles))


def _clock(record: Record) -> Clock | None:
    return record.timing.clock if record.timing else None


def _median(record: Record) -> _Median | None:
    # MIOpenDriver prints the average of its own calls, which is no lone sample.
    averages = _clock(record) is Clock.DRIVER
    samples = sorted(record.samples_ms)
    if not (samples and (median := statistics.median(samples))):
        return None
    if interval := median_interval(samples):
        return _Median(median, median - interval[0], interval[1] - median)
    spread = max(0 if averages else _LONE_SAMPLE * median, samples[-1] - median)
    return _Median(median, spread, spread, averages and len(samples) == 1)
