"""cat through MIOpen."""

from ctypes import c_int

from mdriver.core.plan import Call, Plan
from mdriver.ops.cat import Cat
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.descriptors import pointers
from mdriver.providers.miopen.lib.signatures import HANDLE, HOST, TENSOR, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.runtime.device import DeviceInfo

declare({"CatForward": (HANDLE, c_int, HOST, HOST, *TENSOR, c_int)})


class MIOpenCat(MIOpenSolver[Cat]):
    def plan(self, problem: Cat, device: DeviceInfo) -> Plan:
        miopen, names = handle.current(), " ".join(x.name for x in problem.inputs)

        def bind(on: Operands) -> Call:
            inputs = pointers(on.tensors(names)[::2]), pointers(on.addresses(names))
            return miopen.call("CatForward", len(problem.inputs), *inputs, *on.tensors("y"), problem.axis)

        return planned(described(problem), bind)


SOLVER = MIOpenCat()
