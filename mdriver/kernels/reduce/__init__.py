"""The solver for reduce: one kernel, which runs a second time on the partial results where a reduction is split."""

import dataclasses
from collections.abc import Iterator, Sequence

from mdriver.core.plan import Plan
from mdriver.core.solver import Solver, buffers_or_null
from mdriver.core.tensor import FP32, INT32, DType
from mdriver.kernels.lib.axes import VECTOR_BYTES
from mdriver.kernels.lib.variant import as_variant
from mdriver.kernels.lib.workspace import Workspace
from mdriver.kernels.reduce.step import Step
from mdriver.kernels.reduce.tiling import Style, Tiling, tile
from mdriver.ops.lib.reduction import Axis, Reduction
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, Launch

_MOST_SHARED = 48 << 10
# There is little data, so latency decides.
_SECOND_PASS = Style(threads=256, loads=4, narrowest=2, occupancy=512, may_split=False)


class Fold(Solver[Reduction]):
    name = "fold"

    def plan(self, problem: Reduction, device: DeviceInfo) -> Plan:
        return next(_plans(problem, device))

    def plans(self, problem: Reduction, device: DeviceInfo) -> Sequence[Plan]:
        return list(_plans(problem, device))


SOLVERS = (Fold(),)


def _default_style(problem: Reduction, device: DeviceInfo) -> Style:
    """Large blocks suit long loops. Small ones are better where the final merges take more of the time."""
    cut = steps_of(problem, Style(), device)[0].tiling.cut
    if cut.trips == 1:
        return Style(threads=128)
    if cut.tiles > 1 and cut.along_vectors and not cut.aligned:
        return Style(threads=128, occupancy=1024 if problem.positions else 8192)
    if problem.positions and cut.tiles > 1:
        return Style(threads=256 if cut.along_vectors else 128)
    return Style(threads=512)


def _plans(problem: Reduction, device: DeviceInfo) -> Iterator[Plan]:
    """The default first."""
    searched = (
        Style(threads=threads, loads=loads, narrowest=narrowest, occupancy=occupancy)
        for threads in (256, 128, 512)
        for loads in (4, 8)
        for narrowest in (16, 64)
        for occupancy in (1024, 2048, 8192)
    )
    seen: set[Tiling] = set()
    for style in (_default_style(problem, device), *searched):
        first, *_ = steps = steps_of(problem, style, device)
        if first.tiling not in seen and first.shared_bytes <= _MOST_SHARED:
            seen.add(first.tiling)
            yield _plan(steps, style)


def steps_of(problem: Reduction, style: Style, device: DeviceInfo, reads_x: bool = True) -> list[Step]:
    def step(axes: tuple[Axis, ...], dtype: DType, style: Style, first: bool) -> Step:
        tiling = tile(axes, VECTOR_BYTES // dtype.size, style, device.compute_units, device.wave)
        return Step(problem, tiling, device.wave, first)

    first = step(problem.merged_axes, problem.dtype if reads_x else FP32, style, first=reads_x)
    if first.last:
        return [first]
    axes = Axis(first.tiling.splits, reduced=True), Axis(problem.results, reduced=False)
    return [first, step(axes if problem.results > 1 else axes[:1], first.real, _SECOND_PASS, first=False)]


def launches_of(steps: Sequence[Step], x: Argument, outputs: Sequence[Argument], workspace: Workspace) -> list[Launch]:
    first = steps[0]
    if first.last:
        return [first.launch([x, None, *outputs])]
    partials = first.tiling.splits * first.problem.results
    values = workspace.pointer(partials * first.real.size)
    positions = workspace.pointer(partials * INT32.size) if first.problem.positions else None
    return [first.launch([x, None, values, positions]), steps[1].launch([values, positions, *outputs])]


def _plan(steps: Sequence[Step], style: Style) -> Plan:
    workspace = Workspace()
    launches = launches_of(steps, "x", buffers_or_null(steps[0].problem, ["y", "indices"]), workspace)
    return Plan(launches, workspace.size, sum(step.chain for step in steps), as_variant(dataclasses.asdict(style)))
