"""The solver for glu, on the elementwise skeleton."""

from mdriver.kernels.lib.axes import aligned_width, merged, pairs
from mdriver.kernels.lib.elementwise.solver import Formula, Stream
from mdriver.ops.glu import Glu


class GluStream(Stream[Glu]):
    source = "glu/glu.hip"

    def formula(self, problem: Glu) -> Formula:
        name, buffers = "glu_backward" if problem.backward else "glu_forward", [t.name for t in problem.tensors]
        a = merged(problem.shape, problem.tensors[0].strides)
        return Formula(
            name, buffers, {"A_AXES": pairs(a), "HALF": problem.half}, aligned_width(problem.dtype, problem.half)
        )


SOLVERS = (GluStream(),)
