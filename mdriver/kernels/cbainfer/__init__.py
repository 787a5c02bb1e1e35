"""Solvers for fused inference: those of conv, which apply the rest as they write, and bnorm's for mode 2."""

from collections.abc import Sequence
from typing import Any

from mdriver.core.plan import Plan
from mdriver.core.solver import Solver
from mdriver.kernels import conv
from mdriver.kernels.bnorm import Stream
from mdriver.ops.cbainfer import Fusion
from mdriver.runtime.device import DeviceInfo


class Fused(Solver[Fusion]):
    """Another op's solver, on the fusion's core."""

    op = "CBAInfer"

    def __init__(self, solver: Solver[Any]) -> None:
        self._solver = solver
        self.id, self.name, self.algorithm, self.portable = solver.id, solver.name, solver.algorithm, solver.portable

    def refusal(self, problem: Fusion, device: DeviceInfo) -> str | None:
        if problem.core.op != self._solver.op:
            return f"it is for the fusion modes {'without' if problem.stages.Convolution else 'with'} a convolution"
        return self._solver.refusal(problem.core, device)

    def plan(self, problem: Fusion, device: DeviceInfo) -> Plan:
        return self._solver.plan(problem.core, device)

    def plans(self, problem: Fusion, device: DeviceInfo) -> Sequence[Plan]:
        return self._solver.plans(problem.core, device)

    def shortlist(self, problem: Fusion, device: DeviceInfo) -> Sequence[Plan]:
        return self._solver.shortlist(problem.core, device)

    def estimate_ms(self, problem: Fusion, device: DeviceInfo) -> float:
        return self._solver.estimate_ms(problem.core, device)


SOLVERS = (*map(Fused, conv.FORWARD_SOLVERS), Fused(Stream()))
