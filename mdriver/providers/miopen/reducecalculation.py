"""reducecalculation and sum through MIOpen."""

from ctypes import c_int

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call, Narrowing, Plan
from mdriver.ops.reducecalculation import ReduceCalculation
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.signatures import DESC, ENUM, HANDLE, HOST, TENSOR, WORKSPACE, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.runtime.device import DeviceInfo

declare(
    {
        "GetReduceCalculationWorkspaceSize": (HANDLE, DESC, c_int, ENUM, DESC, HOST),
        "ReduceCalculationForward": (HANDLE, ENUM, *WORKSPACE, *TENSOR, c_int, ENUM, *TENSOR),
    }
)


class MIOpenReduceCalculation(MIOpenSolver[ReduceCalculation]):
    def plan(self, problem: ReduceCalculation, device: DeviceInfo) -> Plan:
        miopen, descriptors, settings = handle.current(), described(problem), (*problem.axes, problem.mode)
        workspace = miopen.library.size(
            "GetReduceCalculationWorkspaceSize", miopen, descriptors["x"], *settings, descriptors["y"]
        )

        def bind(on: Operands) -> Call:
            operands = *on.workspace, *on.tensors("x"), *settings, *on.tensors("y")
            return miopen.call("ReduceCalculationForward", problem.nan_counts_as_zero, *operands)

        parts = workspace // problem.tensors[-1].size  # each is rounded to the type
        allow = [Allowance.NARROW_SUMS] * bool(parts)
        return planned(descriptors, bind, workspace, allow=allow, narrowing=Narrowing(parts or None))


SOLVER = MIOpenReduceCalculation()
