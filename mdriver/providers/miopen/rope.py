"""rope through MIOpen."""

from mdriver.core.plan import Plan
from mdriver.ops.rope import Rope
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.signatures import HANDLE, TENSOR, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, described, planned
from mdriver.runtime.device import DeviceInfo

declare(dict.fromkeys(("RoPEForward", "RoPEBackward"), (HANDLE, *TENSOR * 4)))


class MIOpenRope(MIOpenSolver[Rope]):
    def plan(self, problem: Rope, device: DeviceInfo) -> Plan:
        miopen, name = handle.current(), "RoPEBackward" if problem.backward else "RoPEForward"
        tensors = f"{problem.operand} cos sin {problem.result}"
        return planned(described(problem), lambda on: miopen.call(name, *on.tensors(tensors)))


SOLVER = MIOpenRope()
