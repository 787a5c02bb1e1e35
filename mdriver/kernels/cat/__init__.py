"""The solver for cat, on the elementwise skeleton."""

import math

from mdriver.kernels.lib.axes import aligned_width
from mdriver.kernels.lib.elementwise.solver import Formula, Stream, Style
from mdriver.kernels.lib.workspace import pointers_to
from mdriver.ops.cat import Cat
from mdriver.runtime.device import DeviceInfo

_FEW_INPUTS = 3  # among which a search for each element is quick, and several packs of those fit the registers


class CatStream(Stream[Cat]):
    source = "cat/cat.hip"

    def formula(self, problem: Cat) -> Formula:
        lengths, run = [math.prod(x.shape[problem.axis :]) for x in problem.inputs], aligned_width(problem.dtype)
        width = aligned_width(problem.dtype, *lengths)
        by_ends = len(lengths) > _FEW_INPUTS and width < run <= min(lengths)
        constants: dict[str, int | str] = {
            "ROW": sum(lengths),
            "LENGTHS": ",".join(map(str, lengths)),
            "BY_ENDS": by_ends,
        }
        inputs = pointers_to([x.name for x in problem.inputs])
        return Formula("cat", [inputs, "y"], constants, width)

    def default_style(self, problem: Cat, device: DeviceInfo) -> Style:
        if not self.gathers(problem) or len(problem.lengths) > _FEW_INPUTS:
            return Style(threads=128, packs=1)
        return Style(threads=128, packs=2 if device.backend == "hip" else 4)  # the comparisons fill AMD's SGPRs


SOLVERS = (CatStream(),)
