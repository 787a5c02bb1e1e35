"""prelu's gradients through MIOpen."""

from mdriver.core.plan import Call, Plan
from mdriver.ops.prelu import Prelu
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.signatures import DESC, HANDLE, HOST, TENSOR, WORKSPACE, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned, too_many_axes
from mdriver.runtime.device import DeviceInfo

declare(
    {"GetPReLUBackwardWorkspaceSize": (HANDLE, DESC, DESC, HOST), "PReLUBackward": (HANDLE, *WORKSPACE, *TENSOR * 5)}
)


class MIOpenPrelu(MIOpenSolver[Prelu]):
    def refusal(self, problem: Prelu, device: DeviceInfo) -> str | None:
        return too_many_axes(problem) if problem.backward else "MIOpen has no forward pass of prelu, so give -F 2"

    def plan(self, problem: Prelu, device: DeviceInfo) -> Plan:
        miopen, descriptors = handle.current(), described(problem)
        workspace = miopen.library.size("GetPReLUBackwardWorkspaceSize", miopen, descriptors["x"], descriptors["w"])

        def bind(on: Operands) -> Call:
            return miopen.call("PReLUBackward", *on.workspace, *on.tensors("x w dy dx dw"))

        return planned(descriptors, bind, workspace)


SOLVER = MIOpenPrelu()
