"""Solvers for the layer-norm family: t5layernorm, layernorm, addlayernorm and groupnorm."""

import ctypes
from collections.abc import Iterator

from mdriver.core.plan import Plan
from mdriver.core.solver import buffers_or_null
from mdriver.kernels.lib.rows.launches import RowPlan
from mdriver.kernels.lib.rows.solver import RowSolver
from mdriver.kernels.lib.rows.tiling import Style, Tiling
from mdriver.kernels.norm.styles import search_styles
from mdriver.ops.lib.norm import Norm
from mdriver.runtime.device import DeviceInfo


class NormSolver(RowSolver[Norm]):
    def styles(self, problem: Norm, device: DeviceInfo) -> Iterator[Style]:
        return search_styles(problem, device)

    def plan_for(self, tiling: Tiling, problem: Norm, device: DeviceInfo) -> Plan:
        return (_backward if problem.pass_name == "bwd" else _forward)(problem, tiling, device)


SOLVERS = (NormSolver("team"), NormSolver("solo"))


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
    partials = [plan.reserve_column_partials(tiling) for _ in gradients]
    chain = plan.launch(
        "norm/backward.hip",
        "norm_backward",
        tiling,
        [*buffers_or_null(problem, ["x", "dy", "w", "mean", "rstd", "dx"]), *[*partials, None][:2]],
        team_sums=len(gradients),
        inputs=problem.inputs,
        column_sums=True,
        CENTRED=problem.centred,
        AFFINE=problem.affine,
    )
    return plan.finish(tiling, max(chain, plan.finish_column_sums(tiling, partials, gradients)))
