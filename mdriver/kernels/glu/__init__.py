"""Solvers for glu. The cache makes up for narrow loads from odd halves, but not for narrow stores."""

import itertools
import math
from collections.abc import Sequence
from ctypes import c_uint64

from mdriver.base.integers import ceil_div
from mdriver.core.plan import Plan
from mdriver.core.solver import Solver
from mdriver.kernels import kernel
from mdriver.kernels.lib.axes import aligned_width, merged, pairs
from mdriver.kernels.lib.elementwise.solver import Formula, Stream, Style
from mdriver.ops.glu import Glu
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Launch

_SHORT_HALF = 16


class GluStream(Stream[Glu]):
    source = "glu/glu.hip"

    def formula(self, problem: Glu) -> Formula:
        name, buffers = "glu_backward" if problem.backward else "glu_forward", [t.name for t in problem.tensors]
        a = merged(problem.shape, problem.tensors[0].strides)
        return Formula(
            name, buffers, {"A_AXES": pairs(a), "HALF": problem.half}, aligned_width(problem.dtype, problem.half)
        )

    def default_style(self, problem: Glu, device: DeviceInfo) -> Style:
        if not self.gathers(problem):
            return Style(threads=128, packs=1)
        if problem.backward:
            return Style(threads=64, packs=2, narrow=True)
        return Style(threads=256, packs=1, narrow=True) if problem.half < _SHORT_HALF else Style(threads=128, packs=2)


class Staged(Solver[Glu]):
    name = "staged"

    def refusal(self, problem: Glu, device: DeviceInfo) -> str | None:
        if not problem.backward or aligned_width(problem.dtype, problem.half) == aligned_width(problem.dtype):
            return "it computes only the gradient, for halves that are no multiple of 16 bytes"
        return None

    def plan(self, problem: Glu, device: DeviceInfo) -> Plan:
        if device.backend == "cpu":
            return self._plan(problem, Style(threads=64, packs=4))
        # Small tiles are best, unless the halves fill them badly.
        style = Style(threads=128, packs=1)
        is_filled = math.prod(_tile(problem, style)) >= 2 / 3 * style.threads * style.elements(problem.dtype)
        return self._plan(problem, style if is_filled else style._replace(packs=2))

    def plans(self, problem: Glu, device: DeviceInfo) -> Sequence[Plan]:
        return [self._plan(problem, Style(*style)) for style in itertools.product((64, 128, 256), (1, 2, 3))]

    def _plan(self, problem: Glu, style: Style) -> Plan:
        dtype, rows, (tile_rows, columns) = problem.dtype, problem.count // problem.half, _tile(problem, style)
        chunks = ceil_div(problem.half, columns)
        shape = {"HALF": problem.half, "CHUNKS": chunks, "COLUMNS": columns, "ROWS": tile_rows}
        code = kernel("glu/staged.hip", "glu_backward_staged", TYPE=dtype.name, THREADS=style.threads, **shape)
        launch = Launch(code, ceil_div(rows, tile_rows) * chunks, style.threads, ["x", "dy", "dx", c_uint64(rows)])
        return Plan([launch], variant={"threads": style.threads, "packs": style.packs})


def _tile(problem: Glu, style: Style) -> tuple[int, int]:
    """Its rows and columns. An unaligned range takes one more vector."""
    most = style.threads * style.elements(problem.dtype) - aligned_width(problem.dtype)
    return max(1, most // problem.half), ceil_div(problem.half, ceil_div(problem.half, most))


SOLVERS = (Staged(), GluStream())
