"""dropout through MIOpen, which draws from its own generator. Its reserve space is the mask."""

from ctypes import c_bool, c_float, c_size_t, c_uint64

from mdriver.core.plan import Call, Plan
from mdriver.ops.dropout import Dropout
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.descriptors import Descriptor, refuse_bf16_before_rocm_7
from mdriver.providers.miopen.lib.signatures import DATA, DESC, ENUM, HANDLE, HOST, TENSOR, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.runtime.device import DeviceInfo

declare(
    {
        "DropoutGetStatesSize": (HANDLE, HOST),
        "SetDropoutDescriptor": (DESC, HANDLE, c_float, DATA, c_size_t, c_uint64, c_bool, c_bool, ENUM),
        "DropoutForward": (HANDLE, DESC, DESC, *TENSOR * 2, DATA, c_size_t),
        "DropoutBackward": (HANDLE, DESC, DESC, *TENSOR * 2, DATA, c_size_t),
    }
)

_XORWOW = 0


class MIOpenDropout(MIOpenSolver[Dropout]):
    def plan(self, problem: Dropout, device: DeviceInfo) -> Plan:
        miopen, descriptors = handle.current(), described(problem)
        refuse_bf16_before_rocm_7(problem.dtype, problem.op)
        states_size = miopen.library.size("DropoutGetStatesSize", miopen)

        def bind(on: Operands) -> Call:
            generator = miopen.scratch("states", states_size), states_size, problem.seed
            settings = problem.probability, *generator, not problem.draws, False, _XORWOW
            dropout = Descriptor("DropoutDescriptor").set("SetDropoutDescriptor", miopen, *settings)
            tensors, mask = on.tensors(f"{problem.source} {problem.result}"), (*on.addresses("mask"), problem.count)
            name = "DropoutBackward" if problem.backward else "DropoutForward"
            return miopen.call(name, dropout, descriptors[problem.source], *tensors, *mask)

        return planned(descriptors, bind, own_memory=states_size)


SOLVER = MIOpenDropout()
