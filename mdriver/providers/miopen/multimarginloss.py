"""multimarginloss through MIOpen."""

from ctypes import c_float, c_long

from mdriver.core.plan import Call, Plan
from mdriver.ops.lib.loss import REDUCTIONS
from mdriver.ops.multimarginloss import MultiMarginLoss
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.signatures import DESC, ENUM, HANDLE, HOST, TENSOR, WORKSPACE, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.runtime.device import DeviceInfo

declare(
    {
        "GetMultiMarginLossForwardWorkspaceSize": (HANDLE, *[DESC] * 4, c_long, c_float, ENUM, HOST),
        "MultiMarginLossForward": (HANDLE, *TENSOR * 4, c_long, c_float, ENUM, *WORKSPACE),
    }
)


class MIOpenMultiMarginLoss(MIOpenSolver[MultiMarginLoss]):
    def plan(self, problem: MultiMarginLoss, device: DeviceInfo) -> Plan:
        miopen, descriptors = handle.current(), described(problem)
        settings = problem.p, problem.margin, REDUCTIONS.index(problem.reduction)
        workspace = miopen.library.size(
            "GetMultiMarginLossForwardWorkspaceSize", miopen, *descriptors.values(), *settings
        )

        def bind(on: Operands) -> Call:
            return miopen.call("MultiMarginLossForward", *on.tensors("x t w y"), *settings, *on.workspace)

        return planned(descriptors, bind, workspace)


SOLVER = MIOpenMultiMarginLoss()
