"""Whether two sets of samples differ by more than a threshold. docs/compare.md gives the reasons."""

import math
import statistics
from typing import NamedTuple

from mdriver.base.status import StrEnum
from mdriver.harness.record import Clock, Record
from mdriver.harness.timing.noise import median_interval

_LEAST_ON_A_GPU_MS = 0.0005  # a process's events have an offset of their own, which its samples cannot show
# How far off a time is taken to be whose samples are too few to tell: a mean that MIOpenDriver prints, and our own.
_DRIVERS_MEAN, _LONE_SAMPLE = 0.02, 0.5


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
    interval: tuple[float, float] | None  # of the ratio, with 95% confidence; None without samples


class _Median(NamedTuple):
    ms: float
    below: float  # how far the true one may lie from it
    above: float


def change_between(old: Record, new: Record, threshold: float) -> Change:
    """Both have a time. `threshold` is a fraction of the old one."""
    assert old.time_ms and new.time_ms
    before, after = _median(old), _median(new)
    if not (before and after):
        return Change(Verdict.UNCLEAR, new.time_ms / old.time_ms, None)
    difference = after.ms - before.ms
    least = difference - math.hypot(after.below, before.above)
    most = difference + math.hypot(after.above, before.below)
    on_a_gpu = any(record.timing and record.timing.clock is Clock.EVENTS for record in (old, new))
    margin = max(threshold * before.ms, _LEAST_ON_A_GPU_MS * on_a_gpu)
    if difference > margin and least > margin / 2:
        verdict = Verdict.SLOWER
    elif difference < -margin and most < -margin / 2:
        verdict = Verdict.FASTER
    else:  # equal samples are one measurement, as in a file that is compared with its copy
        verdict = (
            Verdict.SAME
            if (-margin <= least and most <= margin) or old.samples_ms == new.samples_ms
            else Verdict.UNCLEAR
        )
    return Change(verdict, after.ms / before.ms, (max(0, 1 + least / before.ms), 1 + most / before.ms))


def _median(record: Record) -> _Median | None:
    if not (record.samples_ms and (median := statistics.median(record.samples_ms))):
        return None
    if interval := median_interval(record.samples_ms):
        return _Median(median, median - interval[0], interval[1] - median)
    assumed = _DRIVERS_MEAN if record.timing and record.timing.clock is Clock.DRIVER else _LONE_SAMPLE
    spread = max(assumed * median, max(record.samples_ms) - median)
    return _Median(median, spread, spread)
