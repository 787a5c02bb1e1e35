"""tensorop through MIOpen."""

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call, Plan
from mdriver.ops.tensorop import Operation, TensorOp
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.descriptors import scalar
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.runtime.device import DeviceInfo

_UNARY = {Operation.FILL: "SetTensor", Operation.SCALE: "ScaleTensor"}


class MIOpenTensorOp(MIOpenSolver[TensorOp]):
    def plan(self, problem: TensorOp, device: DeviceInfo) -> Plan:
        miopen, operation = handle.current(), problem.operation

        def bind(on: Operands) -> Call:
            if operation.unary:
                return miopen.call(_UNARY[operation], *on.tensors("a"), scalar(problem.value))
            factors = {"a": problem.alpha1, "b": problem.alpha2, "c": problem.beta}
            terms = (part for name, factor in factors.items() for part in (scalar(factor), *on.tensors(name)))
            return miopen.call("OpTensor", operation - Operation.ADD, *terms)

        return planned(described(problem), bind, allow=[Allowance.NARROW_MATH])


SOLVER = MIOpenTensorOp()
