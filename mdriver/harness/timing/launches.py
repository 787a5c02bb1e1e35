"""The time of each launch of a plan."""

import math
from collections import defaultdict

from mdriver.core.plan import Call, Plan
from mdriver.harness.bench import Bench
from mdriver.harness.outcome import LaunchesTimed, Result
from mdriver.harness.record import LaunchTime

_MOST_APART = 32  # in a longer plan, launches of one kernel and size are added up


def time_launches(bench: Bench, plan: Plan, call: Call) -> Result:
    if not call.launchers:
        return Result(notes=["Note: --launch-times cannot see the launches inside a library's call or a function."])
    times = bench.timer.each_ms(call.launchers, lambda: bench.before_each(call))
    alike: dict[tuple[int, str, int, int], list[float]] = defaultdict(list)
    for place, (launch, time_ms) in enumerate(zip(plan.launches, times, strict=True)):
        sizes = math.prod(launch.grid), math.prod(launch.block)
        alike[(place * (len(times) <= _MOST_APART), launch.kernel.name, *sizes)].append(time_ms)
    return LaunchesTimed([LaunchTime(*key[1:], len(own), math.fsum(own)) for key, own in alike.items()])
