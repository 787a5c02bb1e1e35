"""Solvers for glu. The cache makes up for narrow loads from odd halves, but not for narrow stores."""

import itertools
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

    def default_style(self, problem: Glu) -> Style:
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
        return self._plan(
            problem, Style(threads=64, packs=4) if device.backend == "cpu" else Style(threads=128, packs=2)
        )

    def plans(self, problem: Glu, device: DeviceInfo) -> Sequence[Plan]:
        return [self._plan(problem, Style(*style)) for style in itertools.product((64, 128, 256), (1, 2, 3))]

    def _plan(self, problem: Glu, style: Style) -> Plan:
        dtype, half, rows = problem.dtype, problem.half, problem.count // problem.half
        most = style.threads * style.elements(dtype) - aligned_width(dtype)  # an unaligned range has one more vector
        chunks, tile_rows = ceil_div(half, most), min(rows, max(1, most // half))
        shape = {"HALF": half, "CHUNKS": chunks, "COLUMNS": ceil_div(half, chunks), "ROWS": tile_rows}
        code = kernel("glu/staged.hip", "glu_backward_staged", TYPE=dtype.name, THREADS=style.threads, **shape)
        launch = Launch(code, ceil_div(rows, tile_rows) * chunks, style.threads, ["x", "dy", "dx", c_uint64(rows)])
        return Plan([launch], variant={"threads": style.threads, "packs": style.packs})


SOLVERS = (Staged(), GluStream())
