"""The solver for tensorop, on the elementwise skeleton."""

from ctypes import c_float

from mdriver.kernels.lib.elementwise.solver import Formula, Stream
from mdriver.ops.tensorop import TensorOp


class TensorOpStream(Stream[TensorOp]):
    source = "tensorop/tensorop.hip"

    def formula(self, problem: TensorOp) -> Formula:
        constants: dict[str, int | str] = {"OPERATION": problem.operation.name, "BLENDS": bool(problem.beta)}
        if problem.operation.unary:
            return Formula("tensorop_unary", ["a", c_float(problem.value)], constants)
        factors = map(c_float, (problem.alpha1, problem.alpha2, problem.beta))
        return Formula("tensorop_binary", ["a", "b", "c", *factors], constants)


SOLVERS = (TensorOpStream(),)
