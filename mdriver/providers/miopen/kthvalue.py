"""kthvalue through MIOpen."""

from ctypes import c_bool, c_int, c_size_t

from mdriver.core.plan import Plan
from mdriver.ops.kthvalue import Kthvalue
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.signatures import HANDLE, TENSOR, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, described, planned
from mdriver.runtime.device import DeviceInfo

declare({"KthvalueForward": (HANDLE, *TENSOR * 3, c_size_t, c_int, c_bool)})


class MIOpenKthvalue(MIOpenSolver[Kthvalue]):
    def plan(self, problem: Kthvalue, device: DeviceInfo) -> Plan:
        miopen, settings = handle.current(), (problem.k, problem.axis, problem.keeps_axis)
        return planned(
            described(problem), lambda on: miopen.call("KthvalueForward", *on.tensors("x y indices"), *settings)
        )


SOLVER = MIOpenKthvalue()
