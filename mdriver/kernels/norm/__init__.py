"""Solvers for the layer-norm family: t5layernorm, layernorm, addlayernorm and groupnorm."""

import ctypes
from collections.abc import Sequence

from mdriver.kernels.norm.styles import default_style, search_styles
from mdriver.kernels.rows.launches import RowPlan, fits
from mdriver.kernels.rows.tiling import Style, Tiling, tile
from mdriver.ops.norm import Norm
from mdriver.ops.solver import Plan, Solver, buffers_or_null, distinct
from mdriver.runtime.device import DeviceInfo


class Solo(Solver[Norm]):
    """No block waits for another: a row that exceeds one block is read twice, in separate launches."""

    name = "solo"

    def __init__(self, op: str) -> None:
        self.op = op

    def largest_team(self, device: DeviceInfo) -> int:
        return 1

    def plan(self, problem: Norm, device: DeviceInfo) -> Plan:
        return self.plan_in(default_style(problem, device), problem, device)

    def plans(self, problem: Norm, device: DeviceInfo) -> Sequence[Plan]:
        plans = (self.plan_in(style, problem, device) for style in search_styles(problem, device))
        return distinct(plan for plan in plans if fits(plan, device))

    def plan_in(self, style: Style, problem: Norm, device: DeviceInfo) -> Plan:
        tiling = tile(problem.rows, problem.dtype, style, device, self.largest_team(device))
        return (_backward if problem.pass_name == "bwd" else _forward)(problem, tiling, device)


class Team(Solo):
    """Blocks share a long row, and keep it in their registers while they exchange sums."""

    name = "team"

    def largest_team(self, device: DeviceInfo) -> int:
        return device.largest_team


def solvers(op: str) -> tuple[Solver[Norm], ...]:
    return Team(op), Solo(op)


def _forward(problem: Norm, tiling: Tiling, device: DeviceInfo) -> Plan:
    plan = RowPlan(device)
    chain = plan.launch(
        "norm/forward.hip",
        "norm_forward",
        tiling,
        [*buffers_or_null(problem, ["x", "x2", "w", "b", "y", "mean", "rstd"]), ctypes.c_float(problem.epsilon)],
        team_sums=3 if problem.centred else 1,
        inputs=problem.inputs,
        CENTRED=problem.centred,
        ADDS=problem.adds,
        AFFINE=problem.affine,
        PLANE=problem.plane,
        GROUPS=problem.groups,
    )
    return plan.finish(tiling, chain)


def _backward(problem: Norm, tiling: Tiling, device: DeviceInfo) -> Plan:
    plan = RowPlan(device)
    gradients = ["dw", "db"] if problem.centred else ["dw"]
    parts = [plan.reserve_column_parts(tiling) for _ in gradients]
    chain = plan.launch(
        "norm/backward.hip",
        "norm_backward",
        tiling,
        [*buffers_or_null(problem, ["x", "dy", "w", "mean", "rstd", "dx"]), *[*parts, None][:2]],
        team_sums=len(gradients),
        inputs=problem.inputs,
        column_sums=True,
        CENTRED=problem.centred,
        AFFINE=problem.affine,
    )
    return plan.finish(tiling, max(chain, plan.finish_column_sums(tiling, parts, gradients)))
