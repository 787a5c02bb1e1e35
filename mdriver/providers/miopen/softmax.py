"""softmax through MIOpen."""

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call, Narrowing, Plan
from mdriver.ops.softmax import Softmax
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.descriptors import scalar
from mdriver.providers.miopen.lib.signatures import ENUM, HANDLE, HOST, TENSOR, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.runtime.device import DeviceInfo

declare(
    {
        "SoftmaxForward_V2": (HANDLE, HOST, *TENSOR, HOST, *TENSOR, ENUM, ENUM),
        "SoftmaxBackward_V2": (HANDLE, HOST, *TENSOR * 2, HOST, *TENSOR, ENUM, ENUM),
    }
)


class MIOpenSoftmax(MIOpenSolver[Softmax]):
    def plan(self, problem: Softmax, device: DeviceInfo) -> Plan:
        miopen, alpha, beta = handle.current(), scalar(problem.alpha), scalar(problem.beta)
        name, inputs = ("SoftmaxBackward_V2", "y dy") if problem.backward else ("SoftmaxForward_V2", "x")

        def bind(on: Operands) -> Call:
            modes = problem.algorithm, problem.over_channels
            return miopen.call(name, alpha, *on.tensors(inputs), beta, *on.tensors(problem.output), *modes)

        narrowing = Narrowing(chain=problem.terms // 256 + 8)  # each of 256 threads has a sum, and a tree joins them
        return planned(described(problem), bind, allow=[Allowance.NARROW_MATH], narrowing=narrowing)


SOLVER = MIOpenSoftmax()
