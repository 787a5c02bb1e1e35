"""The solver for cat, on the elementwise skeleton."""

import math

from mdriver.kernels.lib.axes import aligned_width
from mdriver.kernels.lib.elementwise.solver import Formula, Stream, Style
from mdriver.kernels.lib.workspace import pointers_to
from mdriver.ops.cat import Cat

_FEW_INPUTS = 3  # among which a search for each element is the quicker


def _lengths(problem: Cat) -> list[int]:
    return [math.prod(x.shape[problem.axis :]) for x in problem.inputs]


def _by_ends(problem: Cat) -> bool:
    lengths = _lengths(problem)
    return len(lengths) > _FEW_INPUTS and aligned_width(problem.dtype, *lengths) < aligned_width(problem.dtype) <= min(
        lengths
    )


class CatStream(Stream[Cat]):
    source = "cat/cat.hip"

    def formula(self, problem: Cat) -> Formula:
        lengths = _lengths(problem)
        constants: dict[str, int | str] = {"ROW": sum(lengths), "LENGTHS": ",".join(map(str, lengths))}
        constants["BY_ENDS"] = _by_ends(problem)
        inputs = pointers_to([x.name for x in problem.inputs])
        return Formula("cat", [inputs, "y"], constants, aligned_width(problem.dtype, *lengths))

    def default_style(self, problem: Cat) -> Style:
        return Style(threads=128, packs=4 if self.gathers(problem) and not _by_ends(problem) else 1)


SOLVERS = (CatStream(),)
