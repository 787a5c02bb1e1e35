"""reduceextreme through MIOpen."""

from ctypes import c_int

from mdriver.core.plan import Call, Plan
from mdriver.ops.reduceextreme import ReduceExtreme
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.signatures import ENUM, HANDLE, TENSOR, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.runtime.device import DeviceInfo

declare({"ReduceExtremeForward": (HANDLE, *TENSOR, c_int, ENUM, *TENSOR * 2)})


class MIOpenReduceExtreme(MIOpenSolver[ReduceExtreme]):
    def plan(self, problem: ReduceExtreme, device: DeviceInfo) -> Plan:
        miopen, settings = handle.current(), (*problem.axes, problem.mode)

        def bind(on: Operands) -> Call:
            return miopen.call("ReduceExtremeForward", *on.tensors("x"), *settings, *on.tensors("y indices"))

        return planned(described(problem), bind)


SOLVER = MIOpenReduceExtreme()
