"""The solver for dropout, on the elementwise skeleton."""

from ctypes import c_float, c_uint64

from mdriver.kernels.lib.elementwise.solver import Formula, Stream
from mdriver.ops.dropout import Dropout


class DropoutStream(Stream[Dropout]):
    source = "dropout/dropout.hip"

    def formula(self, problem: Dropout) -> Formula:
        arguments = [problem.source, "mask", problem.result, c_float(problem.scale)]
        if problem.draws:
            return Formula("dropout_drawing", [*arguments, c_uint64(problem.seed), c_uint64(problem.threshold)])
        return Formula("dropout_masking", arguments)


SOLVERS = (DropoutStream(),)
