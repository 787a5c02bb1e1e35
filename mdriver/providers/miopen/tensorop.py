"""tensorop through MIOpen."""

import ctypes

import numpy as np

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call, Plan
from mdriver.host_ref.lib.data import numpy_type
from mdriver.ops.tensorop import Operation, TensorOp
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.descriptors import refuse_bf16_before_rocm_7, scalar
from mdriver.providers.miopen.lib.signatures import ENUM, HANDLE, HOST, TENSOR, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.runtime.device import DeviceInfo

declare(
    {
        "SetTensor": (HANDLE, *TENSOR, HOST),
        "ScaleTensor": (HANDLE, *TENSOR, HOST),
        "OpTensor": (HANDLE, ENUM, *(HOST, *TENSOR) * 3),
    }
)

_UNARY = {Operation.FILL: "SetTensor", Operation.SCALE: "ScaleTensor"}


class MIOpenTensorOp(MIOpenSolver[TensorOp]):
    def plan(self, problem: TensorOp, device: DeviceInfo) -> Plan:
        miopen, operation = handle.current(), problem.operation
        if not operation.unary:
            refuse_bf16_before_rocm_7(problem.dtype, problem.op)

        def bind(on: Operands) -> Call:
            if operation.unary:
                value = np.array(problem.value, numpy_type(problem.dtype))  # unlike every other scalar
                return miopen.call(_UNARY[operation], *on.tensors("a"), ctypes.create_string_buffer(value.tobytes(), 8))
            factors = {"a": problem.alpha1, "b": problem.alpha2, "c": problem.beta}
            terms = (part for name, factor in factors.items() for part in (scalar(factor), *on.tensors(name)))
            return miopen.call("OpTensor", operation - Operation.ADD, *terms)

        return planned(described(problem), bind, allow=[Allowance.NARROW_MATH])


SOLVER = MIOpenTensorOp()
