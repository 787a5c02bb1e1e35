"""The solver for rope, whose threads keep their columns."""

from mdriver.core.plan import Plan
from mdriver.kernels.lib.axes import aligned_width
from mdriver.kernels.lib.elementwise.columns import Columns, Style, Tiling
from mdriver.kernels.lib.elementwise.solver import Formula
from mdriver.ops.rope import Rope
from mdriver.runtime.device import DeviceInfo


class RopeColumns(Columns[Rope]):
    source = "rope/rope.hip"
    style = Style(threads=128, packs=4, crowd=32768)

    def plan_for(self, problem: Rope, tiling: Tiling, device: DeviceInfo) -> Plan:
        name, plane = "rope_backward" if problem.backward else "rope_forward", problem.count // problem.shape[0]
        formula = Formula(
            name, [t.name for t in problem.tensors], {"PLANE": plane}, aligned_width(problem.dtype, plane)
        )
        return Plan([self.launch(problem, formula, tiling)])


SOLVERS = (RopeColumns(),)
