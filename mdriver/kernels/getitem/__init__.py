"""The solver for getitem. It sorts the indices and then gathers, since a scatter's atomics would not repeat."""

import itertools
import math
from collections.abc import Sequence
from ctypes import c_uint64

from mdriver.base.integers import ceil_div, power_of_two_from
from mdriver.core.plan import Plan
from mdriver.core.solver import Solver
from mdriver.kernels import kernel
from mdriver.kernels.getitem import sort
from mdriver.kernels.lib.axes import aligned_width, index_type, merged, pairs, width_along
from mdriver.kernels.lib.elementwise.solver import clearing
from mdriver.kernels.lib.workspace import Workspace
from mdriver.ops.getitem.problem import Getitem
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import EarlyLaunch

_ROWS_FOR_A_LANE = 8  # on average, beyond which more lanes share them
_GATHERING_THREADS = 256
_FEW_INDICES = 16384  # which small tiles sort sooner
_CROWD = 4096  # threads for each compute unit, beyond which more lanes gain nothing


class SortAndGather(Solver[Getitem]):
    name = "sort"

    def refusal(self, problem: Getitem, device: DeviceInfo) -> str | None:
        return (
            "it counts indices and their targets in 31 bits" if max(problem.count, problem.targets) >= 2**31 else None
        )

    def plan(self, problem: Getitem, device: DeviceInfo) -> Plan:
        if device.backend == "cpu":
            return _plan(problem, sort.Style(threads=64, loads=4), device)
        few = problem.count <= _FEW_INDICES
        return _plan(problem, sort.Style(threads=512, loads=1) if few else sort.Style(threads=256, loads=8), device)

    def plans(self, problem: Getitem, device: DeviceInfo) -> Sequence[Plan]:
        return [_plan(problem, sort.Style(*style), device) for style in itertools.product((256, 512), (1, 2, 4, 8))]


SOLVERS = (SortAndGather(),)


def _plan(problem: Getitem, style: sort.Style, device: DeviceInfo) -> Plan:
    workspace, threads = Workspace(), min(style.threads, _GATHERING_THREADS)
    launches, entries, ranges = sort.group(problem, style, workspace, device)
    elements, first = math.prod(problem.view_shape), problem.view_start
    axes = merged(problem.view_shape, problem.view_strides)
    inner = math.prod(problem.dy_shape[problem.axes[0] + 1 :])
    width = min(
        aligned_width(problem.dtype, first, width_along(problem.dtype, axes)), power_of_two_from(inner + 1) // 2
    )
    packs = ceil_div(elements, width)
    useful = ceil_div(problem.count, problem.targets * _ROWS_FOR_A_LANE)
    lanes = min(threads, power_of_two_from(min(useful, ceil_div(_CROWD * device.compute_units, packs))))
    gather = kernel(
        "getitem/gather.hip",
        "gather",
        TYPE=problem.dtype.name,
        INDEX_T=index_type(problem),
        THREADS=threads,
        ROWS=problem.count,
        TARGETS=problem.targets,
        INNER=inner,
        FIRST=first,
        VIEW_AXES=pairs(axes),
        VEC=width,
        PIECE=math.gcd(width, inner),
        LANES=lanes,
    )
    blocks = ceil_div(packs * lanes, threads)
    launches.append(EarlyLaunch(gather, blocks, threads, ["dy", entries, ranges, "dx", c_uint64(elements)]))
    if elements < (count := math.prod(problem.shape)):  # slices leave out a part of dx
        launches.insert(0, clearing(problem, "dx", problem.dtype, count, threads))
    return Plan(launches, workspace.size, ceil_div(problem.count, lanes) + lanes.bit_length(), style._asdict())
