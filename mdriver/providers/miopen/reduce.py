"""reduce through MIOpen."""

from ctypes import c_size_t

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call, Narrowing, Plan
from mdriver.ops.reduce import Reduce
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.descriptors import DATA_TYPES, Descriptor, refuse_bf16_before_rocm_7, scalar
from mdriver.providers.miopen.lib.signatures import DATA, DESC, ENUM, HANDLE, HOST, TENSOR, WORKSPACE, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, described, planned
from mdriver.runtime.device import DeviceInfo

declare(
    {
        "SetReduceTensorDescriptor": (DESC, *[ENUM] * 5),
        "GetReductionWorkspaceSize": (HANDLE, DESC, DESC, DESC, HOST),
        "ReduceTensor": (HANDLE, DESC, DATA, c_size_t, *WORKSPACE, HOST, *TENSOR, HOST, *TENSOR),
    }
)

_INDICES_32_BITS = 0


class MIOpenReduce(MIOpenSolver[Reduce]):
    def plan(self, problem: Reduce, device: DeviceInfo) -> Plan:
        miopen, descriptors = handle.current(), described(problem)
        refuse_bf16_before_rocm_7(problem.dtype, problem.op)
        settings = problem.operation, problem.comp_type, problem.propagates_nan, problem.positions, _INDICES_32_BITS
        reduction = Descriptor("ReduceTensorDescriptor").set("SetReduceTensorDescriptor", *settings)
        alpha, beta = (scalar(factor, problem.dtype) for factor in (problem.alpha, problem.beta))
        indices_size = problem.tensors[-1].size if problem.positions else 0

        def bind(on: Operands) -> Call:
            spaces = *on.addresses("indices"), indices_size, *on.workspace
            return miopen.call("ReduceTensor", reduction, *spaces, alpha, *on.tensors("x"), beta, *on.tensors("y"))

        sums_in_fp16 = problem.comp_type == DATA_TYPES["fp16"]
        return planned(
            descriptors,
            bind,
            miopen.library.size("GetReductionWorkspaceSize", miopen, reduction, descriptors["x"], descriptors["y"]),
            allow=[Allowance.NARROW_SUMS, *[Allowance.NARROW_MATH] * sums_in_fp16],
            narrowing=Narrowing(None if sums_in_fp16 else 2),  # what one launch leaves for the next is rounded
        )


SOLVER = MIOpenReduce()
