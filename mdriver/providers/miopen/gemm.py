"""gemm through the rocBLAS that MIOpen has loaded, as in the original."""

import ctypes

from mdriver.core.plan import Call, Plan
from mdriver.core.tensor import Tensor
from mdriver.ops.gemm import Gemm
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.descriptors import scalar
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, planned
from mdriver.runtime.device import DeviceInfo

_TYPES = {"fp16": 150, "fp32": 151, "bf16": 168}
_AS_IT_IS, _TRANSPOSED = 111, 112
_STANDARD_METHOD = (0, 0, 0)  # the algorithm, the solution and the flags


class RocblasGemm(MIOpenSolver[Gemm]):
    name = "rocblas"

    def refusal(self, problem: Gemm, device: DeviceInfo) -> str | None:
        return "rocBLAS takes 32-bit sizes" if max(problem.batches, problem.m, problem.n, problem.k) >= 2**31 else None

    def plan(self, problem: Gemm, device: DeviceInfo) -> Plan:
        miopen, rocblas = handle.current(), ctypes.c_void_p()
        library, batched = miopen.library, problem.batches > 1
        library.call("rocblas_create_handle", ctypes.byref(rocblas))
        miopen.device.on_release(lambda: library.call("rocblas_destroy_handle", rocblas))
        library.call("rocblas_set_stream", rocblas, miopen.device.stream)
        name = "rocblas_gemm_strided_batched_ex" if batched else "rocblas_gemm_ex"
        # rocBLAS is column-major, and a row-major product is the transposed one of the exchanged operands.
        order = 1 if problem.column_major else -1
        first, second = (problem.a, problem.b)[::order]
        operations = [_TRANSPOSED if flag else _AS_IT_IS for flag in (problem.trans_a, problem.trans_b)[::order]]
        sizes = *(problem.m, problem.n)[::order], problem.k

        def bind(on: Operands) -> Call:
            def matrices(tensor: Tensor) -> list[object]:
                leading, step = tensor.shape[tensor.memory_order[-1]], tensor.strides[0]
                return [*on.addresses(tensor.name), _TYPES[tensor.dtype.name], leading, *[step] * batched]

            product = *operations, *sizes, scalar(problem.alpha), *matrices(first), *matrices(second)
            blend = scalar(problem.beta), *matrices(problem.c) * 2, *[problem.batches] * batched
            run = handle.repeatable(library, name, rocblas, *product, *blend, _TYPES["fp32"], *_STANDARD_METHOD)
            return Call(run, implementation=lambda: name)

        return planned({}, bind)


SOLVER = RocblasGemm()
