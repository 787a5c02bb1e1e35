"""Solvers for prelu. Backward reads x and dy once, and sums dw beside dx."""

from mdriver.core.plan import Plan
from mdriver.kernels.lib.axes import aligned_width, merged, pairs, width_along
from mdriver.kernels.lib.elementwise import columns
from mdriver.kernels.lib.elementwise.solver import Formula, Stream, Style
from mdriver.kernels.reduce.partials import blocks_for_sum, summing
from mdriver.ops.prelu import Prelu
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, Launch

_BACKWARD = ["x", "w", "dy", "dx"]


def _constants(problem: Prelu) -> dict[str, int | str]:
    return {"SLOPES": problem.slopes, "INNER": problem.inner}


class PreluStream(Stream[Prelu]):
    source = "prelu/stream.hip"

    def formula(self, problem: Prelu) -> Formula:
        plane = problem.slopes * problem.inner
        channel = merged((problem.count // plane, problem.inner), (plane, 1))
        constants = {**_constants(problem), "CHANNEL_AXES": pairs(channel)}
        if not problem.backward:
            return Formula("prelu_forward", ["x", "w", "y"], constants)
        width = (
            width_along(problem.dtype, channel) if problem.slopes == 1 else aligned_width(problem.dtype, problem.inner)
        )
        return Formula("prelu_backward", _BACKWARD, constants, width)

    def plan_for(self, problem: Prelu, style: Style, device: DeviceInfo) -> Plan:
        if not problem.backward:
            return super().plan_for(problem, style, device)
        blocks, chain = blocks_for_sum(style, problem.dtype, problem.terms, problem.slopes, device)

        def launch(partials: Argument) -> Launch:
            formula = self.formula(problem)._replace(arguments=[*_BACKWARD, partials])
            return self.launch(problem, formula, style, blocks, copies=problem.slopes)

        return summing(launch, problem.tensors[-1], chain, device, outer=blocks)


class PreluColumns(columns.Columns[Prelu]):
    source = "prelu/columns.hip"
    style = columns.Style(threads=256, packs=2, crowd=1024)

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


SOLVERS = (PreluColumns(), PreluStream())
