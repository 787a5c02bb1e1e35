"""How certain a median is, whatever the distribution of its samples."""

import math
import statistics
from collections.abc import Callable, Sequence

from mdriver.harness.record import Noise

_Z = 1.96  # for 95%
_ROUGH_FROM = 3  # the extremes of 3, 4 and 5 samples hold the median in 75, 88 and 94 cases of 100
SURE_FROM = 6
NOISE_LIMIT_S = 2.0
_FIRST_LOOK = 20  # a few samples can agree by luck
_GROWTH = 1.25  # each look is a further chance of such luck, and costs a sort


def median_interval(samples: Sequence[float]) -> tuple[float, float] | None:
    """The two samples between which the true median lies with 95% confidence. None for too few."""
    if (count := len(samples)) < _ROUGH_FROM:
        return None
    ordered = sorted(samples)
    outside = max(0, math.floor((count - 1 - _Z * math.sqrt(count)) / 2))
    return ordered[outside], ordered[-1 - outside]


def noise_of(samples: Sequence[float], asked: float) -> Noise:
    interval, median = median_interval(samples), statistics.median(samples)
    if not (interval and median and len(samples) >= SURE_FROM):
        return Noise(asked, None)
    return Noise(asked, 100 * max(median - interval[0], interval[1] - median) / median)


def until_certain(percent: float, first_look: int = _FIRST_LOOK) -> Callable[[Sequence[float]], bool]:
    """A function that says, after each new sample, whether there are enough."""

    def enough(samples: Sequence[float]) -> bool:
        nonlocal first_look
        if len(samples) < first_look:
            return False
        first_look = math.ceil(len(samples) * _GROWTH)
        return noise_of(samples, percent).met

    return enough


def shortfall(noise: Noise, count: int, stage: str) -> str:
    reached = "of unknown certainty" if noise.reached is None else f"certain to {noise.reached:.2f}%"
    return (
        f"Note: {stage} reached its time limit (--noise-limit) after {count} samples, with a median {reached}, "
        f"short of --noise {noise.asked:g}."
    )
