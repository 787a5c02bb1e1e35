"""t5layernorm, layernorm, addlayernorm and groupnorm through MIOpen."""

from ctypes import c_float, c_int, c_uint64

from mdriver.base.errors import UnsupportedError
from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call, Narrowing, Plan
from mdriver.ops.lib.norm import PLAIN_MODE, Norm
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.handle import Handle
from mdriver.providers.miopen.lib.signatures import DESC, ENUM, HANDLE, HOST, TENSOR, WORKSPACE, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.runtime.device import DeviceInfo

declare(
    {
        "LayerNormForward": (HANDLE, ENUM, *TENSOR * 3, c_float, c_int, *TENSOR * 3),
        "AddLayerNormForward": (HANDLE, ENUM, *TENSOR * 4, c_float, c_int, *TENSOR * 3),
        "GroupNormForward": (HANDLE, ENUM, *TENSOR * 3, c_uint64, c_float, *TENSOR * 3),
        "T5LayerNormForward": (HANDLE, ENUM, *TENSOR * 2, c_float, *TENSOR * 2),
        "GetT5LayerNormBackwardWorkspaceSize": (HANDLE, ENUM, *[DESC] * 6, HOST),
        "T5LayerNormBackward": (HANDLE, ENUM, *WORKSPACE, *TENSOR * 6),
    },
    since_rocm_7={
        "GetLayerNormBackwardWorkspaceSize": (HANDLE, ENUM, *[DESC] * 5, c_int, *[DESC] * 3, HOST),
        "LayerNormBackward": (HANDLE, ENUM, *WORKSPACE, *TENSOR * 5, c_int, *TENSOR * 3),
    },
)

_NAMES = {
    "t5layernorm": "T5LayerNorm",
    "layernorm": "LayerNorm",
    "addlayernorm": "AddLayerNorm",
    "groupnorm": "GroupNorm",
}


class MIOpenNorm(MIOpenSolver[Norm]):
    def plan(self, problem: Norm, device: DeviceInfo) -> Plan:
        miopen = handle.current()
        if problem.channels_last and not miopen.library.has("LayerNormBackward"):
            raise UnsupportedError("before ROCm 7.1, MIOpen's layernorm reads every tensor as channels-first")
        mode = PLAIN_MODE[problem.op] + problem.affine
        return (_backward if problem.pass_name == "bwd" else _forward)(miopen, problem, mode)


def _forward(miopen: Handle, problem: Norm, mode: int) -> Plan:
    inputs = "x x2 w b" if problem.adds else "x w b" if problem.centred else "x w"
    outputs = "y mean rstd" if problem.centred else "y rstd"
    axis = [problem.axis] * problem.centred
    settings = (problem.groups, problem.epsilon) if problem.groups else (problem.epsilon, *axis)

    def bind(on: Operands) -> Call:
        return miopen.call(f"{_NAMES[problem.op]}Forward", mode, *on.tensors(inputs), *settings, *on.tensors(outputs))

    return planned(described(problem), bind, allow=[Allowance.ONE_PASS_VARIANCE] * problem.centred)


def _backward(miopen: Handle, problem: Norm, mode: int) -> Plan:
    name, descriptors, axis = f"{_NAMES[problem.op]}Backward", described(problem), [problem.axis] * problem.centred
    inputs, outputs = ("dy x w mean rstd", "dx dw db") if problem.centred else ("dy x w rstd", "dx dw")
    read, written = ([descriptors[tensor] for tensor in names.split()] for names in (inputs, outputs))
    workspace = miopen.library.size(f"Get{name}WorkspaceSize", miopen, mode, *read, *axis, *written)

    def bind(on: Operands) -> Call:
        return miopen.call(name, mode, *on.workspace, *on.tensors(inputs), *axis, *on.tensors(outputs))

    parts = workspace // (problem.rows.length * problem.dtype.size)  # of dw, each rounded to the type
    allow = [Allowance.NARROW_SUMS] * bool(parts)
    return planned(descriptors, bind, workspace, allow=allow, narrowing=Narrowing(parts or None))


SOLVER = MIOpenNorm()
