"""The solver for cat, on the elementwise skeleton."""

import math

from mdriver.kernels.lib.axes import aligned_width
from mdriver.kernels.lib.elementwise.solver import Formula, Stream
from mdriver.kernels.lib.workspace import pointers_to
from mdriver.ops.cat import Cat


class CatStream(Stream[Cat]):
    source = "cat/cat.hip"

    def formula(self, problem: Cat) -> Formula:
        lengths = [math.prod(x.shape[problem.axis :]) for x in problem.inputs]
        constants: dict[str, int | str] = {"ROW": sum(lengths), "LENGTHS": ",".join(map(str, lengths))}
        inputs = pointers_to([x.name for x in problem.inputs])
        return Formula("cat", [inputs, "y"], constants, aligned_width(problem.dtype, *lengths))


SOLVERS = (CatStream(),)
