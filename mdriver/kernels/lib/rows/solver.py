"""The two solvers that every op on the skeleton has."""

from collections.abc import Iterator, Sequence
from typing import Literal, Protocol, TypeVar

from mdriver.core.plan import Plan, distinct
from mdriver.core.problem import Problem
from mdriver.core.solver import Solver
from mdriver.core.tensor import DType, Rows
from mdriver.kernels.lib.rows.launches import fits
from mdriver.kernels.lib.rows.tiling import Style, Tiling, tile
from mdriver.runtime.device import DeviceInfo


class RowProblem(Problem, Protocol):
    @property
    def rows(self) -> Rows: ...

    @property
    def dtype(self) -> DType: ...


R = TypeVar("R", bound=RowProblem)


class RowSolver(Solver[R]):
    """`team` and `solo` differ only for a row that exceeds one block.

    In `team`, blocks share it, and keep it in their registers while they exchange sums. In `solo` no block waits for
    another: the row is read twice, in separate launches.
    """

    def __init__(self, name: Literal["team", "solo"]) -> None:
        self.name = name

    def styles(self, problem: R, device: DeviceInfo) -> Iterator[Style]:
        """The default, and then those that a search may try."""
        raise NotImplementedError

    def plan_for(self, tiling: Tiling, problem: R, device: DeviceInfo) -> Plan:
        raise NotImplementedError

    def plan(self, problem: R, device: DeviceInfo) -> Plan:
        return self._plan_in(next(self.styles(problem, device)), problem, device)

    def plans(self, problem: R, device: DeviceInfo) -> Sequence[Plan]:
        plans = (self._plan_in(style, problem, device) for style in self.styles(problem, device))
        return distinct(plan for plan in plans if fits(plan, device))

    def _plan_in(self, style: Style, problem: R, device: DeviceInfo) -> Plan:
        largest_team = device.largest_team if self.name == "team" else 1
        return self.plan_for(tile(problem.rows, problem.dtype, style, device, largest_team), problem, device)
