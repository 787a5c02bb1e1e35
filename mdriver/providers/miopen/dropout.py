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


def _states_size() -> int:
    return handle.current().library.size("DropoutGetStatesSize", handle.current())


def dropout_descriptor(problem: Dropout) -> Descriptor:
    """Setting it launches a kernel."""
    miopen, size = handle.current(), _states_size()
    settings = (
        problem.probability,
        miopen.scratch("states", size),
        size,
        problem.seed,
        not problem.draws,
        False,
        _XORWOW,
    )
    return Descriptor("DropoutDescriptor").set("SetDropoutDescriptor", miopen, *settings)


class MIOpenDropout(MIOpenSolver[Dropout]):
    def plan(self, problem: Dropout, device: DeviceInfo) -> Plan:
        miopen, descriptors = handle.current(), described(problem)
        refuse_bf16_before_rocm_7(problem.dtype, problem.op)

        def bind(on: Operands) -> Call:
            tensors, mask = on.tensors(f"{problem.source} {problem.result}"), (*on.addresses("mask"), problem.count)
            name = "DropoutBackward" if problem.backward else "DropoutForward"
            return miopen.call(name, dropout_descriptor(problem), descriptors[problem.source], *tensors, *mask)

        return planned(descriptors, bind, own_memory=_states_size())


SOLVER = MIOpenDropout()
