"""Solvers for prelu. Backward reads x and dy once, and sums dw beside dx."""

from ctypes import c_uint32

from mdriver.core.plan import Plan
from mdriver.kernels.lib.axes import aligned_width
from mdriver.kernels.lib.elementwise import columns
from mdriver.kernels.lib.elementwise.solver import Formula, Stream, Style, share_kernel
from mdriver.kernels.reduce.partials import blocks_for_sum, summing
from mdriver.ops.prelu import Prelu
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, Launch

_BACKWARD = ["x", "w", "dy", "dx"]
_LONG_PLANE, _MANY_SAMPLES = 2048, 32  # with fewer samples, `columns` leaves too many partial sums


def _constants(problem: Prelu) -> dict[str, int | str]:
    return {"SLOPES": problem.slopes, "INNER": problem.inner}


class PreluStream(Stream[Prelu]):
    source = "prelu/stream.hip"

    def refusal(self, problem: Prelu, device: DeviceInfo) -> str | None:
        shortest = _LONG_PLANE if problem.shape[0] >= _MANY_SAMPLES else _LONG_PLANE // 4
        if problem.backward and problem.slopes > 1 and problem.inner < shortest:
            return f"each block sums dw within one plane, and these have fewer than {shortest} elements"
        return None

    def formula(self, problem: Prelu) -> Formula:
        return Formula("prelu_forward", ["x", "w", "y"], _constants(problem))

    def default_style(self, problem: Prelu, device: DeviceInfo) -> Style:
        if problem.backward and problem.inner < 4 * _LONG_PLANE:
            return Style(threads=64 if problem.inner < _LONG_PLANE else 128, packs=2)
        return Style(threads=256, packs=1)

    def plan_for(self, problem: Prelu, style: Style, device: DeviceInfo) -> Plan:
        if not problem.backward:
            return super().plan_for(problem, style, device)
        dtype, planes, run = problem.dtype, problem.count // problem.inner, aligned_width(problem.dtype)
        blocks, chain = blocks_for_sum(style, dtype, problem.inner, planes, device)
        formula = Formula("prelu_backward", _BACKWARD, _constants(problem))
        code = share_kernel(self.source, problem, dtype, formula, style.threads, 1, run)

        def launch(partials: Argument) -> Launch:
            return Launch(code, planes * blocks, style.threads, [*formula.arguments, partials, c_uint32(blocks)])

        return summing(launch, problem.tensors[-1], chain, device, planes // problem.slopes, blocks)


class PreluColumns(columns.Columns[Prelu]):
    source = "prelu/columns.hip"
    style = columns.Style(threads=128, packs=1, crowd=1024)

    def refusal(self, problem: Prelu, device: DeviceInfo) -> str | None:
        if not problem.backward or problem.slopes == 1:
            return "it computes only the gradients, for a slope in each channel"
        return None

    def plan_for(self, problem: Prelu, tiling: columns.Tiling, device: DeviceInfo) -> Plan:
        width = aligned_width(problem.dtype, problem.inner)

        def launch(partials: Argument) -> Launch:
            formula = Formula("prelu_backward_columns", [*_BACKWARD, partials], _constants(problem), width)
            return self.launch(problem, formula, tiling)

        return summing(launch, problem.tensors[-1], tiling.rows * width, device, tiling.samples, problem.inner // width)


SOLVERS = (PreluStream(), PreluColumns())
