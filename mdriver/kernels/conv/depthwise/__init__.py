"""The solver for groups of one channel. The usual layers get the sliding kernels, and the rest the general one."""

from collections.abc import Sequence

from mdriver.core.plan import Plan
from mdriver.kernels.conv.depthwise import cost, general, sliding, styles
from mdriver.kernels.conv.depthwise.tiling import Tiling
from mdriver.kernels.conv.solver import Algorithm, ConvSolver
from mdriver.ops.conv.problem import Conv
from mdriver.runtime.device import DeviceInfo

_SEARCHED, _SHORTLISTED = 16, 3


class Depthwise(ConvSolver):
    id, name, algorithm = 1003, "depthwise", Algorithm.DIRECT

    def refusal(self, problem: Conv, device: DeviceInfo) -> str | None:
        return general.refusal(problem)

    def plan(self, problem: Conv, device: DeviceInfo) -> Plan:
        return _sliding_plans(problem, device, 1)[0] if _tilings(problem, device) else general.plan(problem, device)

    def plans(self, problem: Conv, device: DeviceInfo) -> Sequence[Plan]:
        return _sliding_plans(problem, device, _SEARCHED) or general.plans(problem, device)

    def shortlist(self, problem: Conv, device: DeviceInfo) -> Sequence[Plan]:
        return _sliding_plans(problem, device, _SHORTLISTED) or [general.plan(problem, device)]

    def instructions(self, problem: Conv, device: DeviceInfo) -> float:
        return general.instructions(problem.plain, device)

    def estimate_ms(self, problem: Conv, device: DeviceInfo) -> float:
        if tilings := _tilings(problem, device):
            return cost.time_us(tilings[0], device) / 1000
        return super().estimate_ms(problem, device)


def _tilings(problem: Conv, device: DeviceInfo) -> Sequence[Tiling]:
    return styles.ranked(problem.unblended.plain, device) if sliding.applies(problem) else ()


def _sliding_plans(problem: Conv, device: DeviceInfo, count: int) -> list[Plan]:
    return [sliding.plan(problem, device, tiling) for tiling in _tilings(problem, device)[:count]]
