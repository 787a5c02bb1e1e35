"""Solvers for gemm. Find ranks them."""

from mdriver.kernels.gemm.direct import Direct
from mdriver.kernels.gemm.matrix import Hopper, Portable
from mdriver.kernels.gemm.vector import Vector

SOLVERS = (Hopper(), Portable(), Vector(), Direct())
