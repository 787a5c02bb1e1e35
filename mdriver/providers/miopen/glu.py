"""glu through MIOpen."""

from ctypes import c_uint

from mdriver.core.plan import Plan
from mdriver.ops.glu import Glu
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.signatures import HANDLE, TENSOR, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, described, planned
from mdriver.runtime.device import DeviceInfo

declare({"GLUForward": (HANDLE, *TENSOR * 2, c_uint), "GLUBackward": (HANDLE, *TENSOR * 3, c_uint)})


class MIOpenGlu(MIOpenSolver[Glu]):
    def plan(self, problem: Glu, device: DeviceInfo) -> Plan:
        miopen = handle.current()
        name, tensors = ("GLUBackward", "x dy dx") if problem.backward else ("GLUForward", "x y")
        return planned(described(problem), lambda on: miopen.call(name, *on.tensors(tensors), problem.axis))


SOLVER = MIOpenGlu()
