"""Solvers for softmax, on the row skeleton."""

from collections.abc import Iterator
from ctypes import c_float

from mdriver.core.plan import Plan
from mdriver.kernels.lib.rows.launches import RowPlan
from mdriver.kernels.lib.rows.solver import RowSolver
from mdriver.kernels.lib.rows.tiling import Style, Tiling
from mdriver.kernels.softmax.styles import inputs_of, styles
from mdriver.ops.softmax import Algorithm, Softmax
from mdriver.runtime.device import DeviceInfo


class SoftmaxSolver(RowSolver[Softmax]):
    def styles(self, problem: Softmax, device: DeviceInfo) -> Iterator[Style]:
        return styles(problem, device)

    def plan_for(self, tiling: Tiling, problem: Softmax, device: DeviceInfo) -> Plan:
        plan, direction = RowPlan(device), "backward" if problem.backward else "forward"
        with_maximum = not problem.backward and problem.algorithm is not Algorithm.FAST
        chain = plan.launch(
            f"softmax/{direction}.hip",
            f"softmax_{direction}",
            tiling,
            [*(("y", "dy", "dx") if problem.backward else ("x", "y")), (c_float * 2)(problem.alpha, problem.beta)],
            team_sums=1 + with_maximum,
            inputs=inputs_of(problem),
            merge=f"LogSumExpOp<{problem.dtype.size == 4:d}>" if with_maximum else "SumOp",
            ALGORITHM=problem.algorithm.name,
            BLENDS=bool(problem.beta),
        )
        return plan.finish(tiling, chain)


SOLVERS = (SoftmaxSolver("team"), SoftmaxSolver("solo"))
