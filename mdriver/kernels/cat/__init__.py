"""Solvers for cat: one on the elementwise skeleton, and one for short, unaligned rows."""

import itertools
import math
from collections.abc import Sequence
from ctypes import c_uint64

from mdriver.base.integers import ceil_div
from mdriver.core.plan import Plan
from mdriver.core.solver import Solver
from mdriver.kernels import kernel
from mdriver.kernels.lib.axes import VECTOR_BYTES, aligned_width
from mdriver.kernels.lib.elementwise.solver import Formula, Stream, Style
from mdriver.kernels.lib.workspace import pointers_to
from mdriver.ops.cat import Cat
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Launch

_FEW_INPUTS = 3  # among which a search for each element is quick, and several packs of those fit the registers
_LONGEST_STAGED_ROW = 2048  # a tile then takes 32 KiB


class CatStream(Stream[Cat]):
    source = "cat/cat.hip"

    def formula(self, problem: Cat) -> Formula:
        lengths, run = _ranges(problem), aligned_width(problem.dtype)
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


class Staged(Solver[Cat]):
    name = "staged"

    def refusal(self, problem: Cat, device: DeviceInfo) -> str | None:
        lengths = _ranges(problem)
        if aligned_width(problem.dtype, *lengths) == aligned_width(problem.dtype):
            return "it takes only inputs whose rows are no multiple of 16 bytes"
        if sum(lengths) > _LONGEST_STAGED_ROW:
            return f"a row of y has more than {_LONGEST_STAGED_ROW} elements"
        return None

    def plan(self, problem: Cat, device: DeviceInfo) -> Plan:
        return self._plan(problem, Style(threads=64 if device.backend == "cpu" else 256, packs=4))

    def plans(self, problem: Cat, device: DeviceInfo) -> Sequence[Plan]:
        return [self._plan(problem, Style(*style)) for style in itertools.product((256, 512), (2, 4))]

    def _plan(self, problem: Cat, style: Style) -> Plan:
        lengths = _ranges(problem)
        row = sum(lengths)
        rows = problem.count // row
        tile_rows = max(1, style.threads * style.packs // row) * VECTOR_BYTES // problem.dtype.size
        code = kernel(
            "cat/staged.hip",
            "cat_staged",
            TYPE=problem.dtype.name,
            THREADS=style.threads,
            ROWS=tile_rows,
            ROW=row,
            LENGTHS=",".join(map(str, lengths)),
        )
        arguments = [pointers_to([x.name for x in problem.inputs]), "y", c_uint64(rows)]
        launch = Launch(code, ceil_div(rows, tile_rows), style.threads, arguments)
        return Plan([launch], variant={"threads": style.threads, "packs": style.packs})


def _ranges(problem: Cat) -> list[int]:
    """The elements that each input gives to a row of y."""
    return [math.prod(x.shape[problem.axis :]) for x in problem.inputs]


SOLVERS = (Staged(), CatStream())
