"""softmarginloss through MIOpen."""

from mdriver.core.plan import Call, Plan
from mdriver.ops.lib.loss import REDUCTIONS
from mdriver.ops.softmarginloss import SoftMarginLoss
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.signatures import DESC, ENUM, HANDLE, HOST, TENSOR, WORKSPACE, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned, too_many_axes
from mdriver.runtime.device import DeviceInfo

declare(
    {
        "GetSoftMarginLossForwardWorkspaceSize": (HANDLE, *[DESC] * 3, ENUM, HOST),
        "SoftMarginLossForward": (HANDLE, *TENSOR * 3, ENUM, *WORKSPACE),
        "SoftMarginLossBackward": (HANDLE, *TENSOR * 4, ENUM),
    }
)


class MIOpenSoftMarginLoss(MIOpenSolver[SoftMarginLoss]):
    def refusal(self, problem: SoftMarginLoss, device: DeviceInfo) -> str | None:
        return too_many_axes(problem)

    def plan(self, problem: SoftMarginLoss, device: DeviceInfo) -> Plan:
        miopen, descriptors, reduction = handle.current(), described(problem), REDUCTIONS.index(problem.reduction)
        if problem.backward:
            return planned(
                descriptors, lambda on: miopen.call("SoftMarginLossBackward", *on.tensors("x t dy dx"), reduction)
            )
        workspace = miopen.library.size(
            "GetSoftMarginLossForwardWorkspaceSize", miopen, *descriptors.values(), reduction
        )

        def bind(on: Operands) -> Call:
            return miopen.call("SoftMarginLossForward", *on.tensors("x t y"), reduction, *on.workspace)

        return planned(descriptors, bind, workspace)


SOLVER = MIOpenSoftMarginLoss()
