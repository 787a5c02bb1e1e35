"""Solvers for gemm. Find ranks them."""

from typing import Any

from mdriver.base.errors import UnsupportedError
from mdriver.kernels.gemm.direct import Direct
from mdriver.kernels.gemm.matrix import Hopper, Portable
from mdriver.kernels.gemm.solver import TiledSolver
from mdriver.kernels.gemm.vector import Vector
from mdriver.ops.gemm import Gemm
from mdriver.runtime.device import DeviceInfo

_TILED = Hopper(), Portable(), Vector()
SOLVERS = (*_TILED, Direct())


def fastest(problem: Gemm, device: DeviceInfo) -> TiledSolver[Any]:
    """By its estimate, for the products within other ops."""
    if not (applicable := [solver for solver in _TILED if not solver.refusal(problem, device)]):
        raise UnsupportedError(f"the product {problem.command} exceeds the tiled solvers' limits")
    return min(applicable, key=lambda solver: solver.estimate_ms(problem, device))
