"""The solver for softmarginloss, on the elementwise skeleton."""

from ctypes import c_float

from mdriver.core.plan import Plan
from mdriver.kernels.lib.axes import merged, pairs, width_along
from mdriver.kernels.lib.elementwise.solver import Formula, Stream, Style
from mdriver.kernels.reduce.partials import blocks_for_sum, summing
from mdriver.ops.softmarginloss import SoftMarginLoss
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, Launch


class SoftMarginLossStream(Stream[SoftMarginLoss]):
    source = "softmarginloss/softmarginloss.hip"

    def formula(self, problem: SoftMarginLoss, partials: Argument = None) -> Formula:
        factor = c_float(problem.factor)
        forward = ("sum", [partials, factor]) if problem.sums else ("each", ["y"])
        name, arguments = ("backward", ["dy", "dx", factor]) if problem.backward else forward
        x = merged(problem.shape, problem.tensors[0].strides)
        return Formula(
            f"softmarginloss_{name}", ["x", "t", *arguments], {"X_AXES": pairs(x)}, width_along(problem.dtype, x)
        )

    def plan_for(self, problem: SoftMarginLoss, style: Style, device: DeviceInfo) -> Plan:
        if not problem.sums:
            return super().plan_for(problem, style, device)
        blocks, chain = blocks_for_sum(style, problem.dtype, problem.count, 1, device)

        def launch(partials: Argument) -> Launch:
            return self.launch(problem, self.formula(problem, partials), style, blocks)

        return summing(launch, problem.tensors[-1], chain, device, inner=blocks)


SOLVERS = (SoftMarginLossStream(),)
