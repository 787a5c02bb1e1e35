"""The solver with a thread for each cell."""

import math
from ctypes import c_uint64

from mdriver import kernels
from mdriver.base.integers import ceil_div
from mdriver.core.plan import Plan
from mdriver.core.solver import Solver
from mdriver.core.tensor import FP32
from mdriver.kernels.lib.workspace import Workspace
from mdriver.kernels.lrn import formula
from mdriver.ops.lrn import Lrn
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, Launch


class Direct(Solver[Lrn]):
    """Takes any window, and reads it anew for each cell."""

    name = "direct"

    def plan(self, problem: Lrn, device: DeviceInfo) -> Plan:
        cells, threads = math.prod(problem.shape), 256
        blocks = min(ceil_div(cells, threads), 32 * device.compute_units)
        shape = (c_uint64 * 8)(cells, blocks * threads, *problem.lines, *problem.columns)

        def launch(name: str, *buffers: Argument) -> Launch:
            kernel = kernels.kernel("lrn/direct.hip", name, TYPE=problem.dtype.name, THREADS=threads)
            return Launch(kernel, blocks, threads, [*buffers, formula.argument(problem), shape])

        if not problem.backward:
            return Plan([launch("lrn_forward", "x", "y")], chain=formula.chain(problem))
        workspace = Workspace()
        terms = workspace.pointer(cells * FP32.size)
        launches = [launch("lrn_terms", "x", "dy", terms), launch("lrn_backward", "x", "dy", terms, "dx")]
        return Plan(launches, workspace.size, formula.chain(problem))
