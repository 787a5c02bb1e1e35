"""The solver for reduce: one kernel, which runs again on its own results where several blocks share one."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from ctypes import c_float, c_void_p
from dataclasses import dataclass

from mdriver import kernels
from mdriver.base.integers import round_up
from mdriver.core.plan import Plan
from mdriver.core.solver import Solver, buffers_or_null
from mdriver.core.tensor import FP32, FP64, INT32, DType
from mdriver.kernels.lib.workspace import Workspace
from mdriver.kernels.reduce.slots import Slots, best_slots
from mdriver.kernels.reduce.tiling import VECTOR_BYTES, Strided, Style, Tiling, count, tile
from mdriver.ops.reduce import Axis, Reduce
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, EarlyLaunch, Launch

_MOST_SHARED = 48 << 10
# Little data, so latency decides.
_MERGING_PARTS = Style(threads=256, loads=4, narrowest=2, crowd=512, splits=False)


class Fold(Solver[Reduce]):
    op, name = "reduce", "fold"

    def plan(self, problem: Reduce, device: DeviceInfo) -> Plan:
        return next(_plans(problem, device))

    def plans(self, problem: Reduce, device: DeviceInfo) -> Sequence[Plan]:
        return list(_plans(problem, device))


def _default_style(problem: Reduce, device: DeviceInfo) -> Style:
    """Large blocks suit long loops, and small ones work in which the last merges weigh more."""
    cut = _steps(problem, Style(), device)[0].tiling.cut
    if cut.trips == 1:
        return Style(threads=128)
    if problem.positions and cut.tiles > 1:
        return Style(threads=256, loads=8) if cut.along_vectors else Style(threads=128)
    return Style(threads=512)


def _plans(problem: Reduce, device: DeviceInfo) -> Iterator[Plan]:
    """The default first."""
    choices = itertools.product((256, 128, 512), (4, 8), (16, 64), (1024, 2048, 8192))
    seen: set[Tiling] = set()
    for style in (_default_style(problem, device), *itertools.starmap(Style, choices)):
        first, *_ = steps = _steps(problem, style, device)
        if first.tiling not in seen and first.shared_bytes <= _MOST_SHARED:
            seen.add(first.tiling)
            yield _plan(steps, style)


@dataclass(frozen=True)
class _Step:
    """One launch."""

    problem: Reduce
    tiling: Tiling
    wave: int
    first: bool

    @property
    def last(self) -> bool:
        return self.tiling.parts == 1

    @property
    def real(self) -> DType:
        return _real(self.problem)

    @property
    def source(self) -> DType:
        return self.problem.dtype if self.first else self.real

    @property
    def threads(self) -> int:
        return round_up(self.tiling.width * self.tiling.layers, self.wave)

    @property
    def slots(self) -> Slots:
        return best_slots(
            self.tiling, (self.source if self.tiling.cut.staged else self.real).size, self.threads, self.wave
        )

    @property
    def shared_bytes(self) -> int:
        slots, positions = self.slots, self.problem.positions and not self.tiling.cut.staged
        return self.tiling.layers * slots.layer_pitch * (slots.size + INT32.size * positions) + 2 * VECTOR_BYTES

    @property
    def chain(self) -> int:
        tiling, slots = self.tiling, self.slots
        in_registers = tiling.part_trips // tiling.layers * (tiling.cut.vector if tiling.cut.along_vectors else 1)
        return in_registers + slots.steps + slots.lanes.bit_length() - 1

    def launch(self, buffers: Sequence[Argument]) -> Launch:
        problem, tiling, cut, slots = self.problem, self.tiling, self.tiling.cut, self.slots
        results = count(slots.axes(reduced=False))
        kernel = kernels.kernel(
            "reduce/reduce.hip",
            "reduce",
            IN_T=self.source.name,
            REAL_T=self.real.name,
            OUT_T=(problem.dtype if self.last else self.real).name,
            INDEX_T="u32" if count(cut.axes) < 2**31 else "u64",
            OPERATION=problem.operation.name,
            NAN_WINS=problem.propagates_nan and problem.operation.selects,
            POSITIONS=problem.positions,
            READS_Y=self.last and problem.beta != 0,
            FIRST=self.first,
            LAST=self.last,
            TERMS=problem.terms,
            RESULTS=problem.results,
            CUT_REDUCED=cut.reduced,
            CHUNKS=cut.chunks,
            SPAN=cut.span,
            LAST_SPAN=cut.in_last_chunk(cut.span),
            ALIGNED=cut.aligned,
            RAGGED=cut.ragged,
            ALONG_VECTORS=cut.along_vectors,
            STAGED=cut.staged,
            TILES=cut.tiles,
            TILES_IN_X=_pairs(cut.outside(reduced=False)),
            TILES_IN_Y=_pairs(cut.outside(reduced=False, among_their_kind=True)),
            TILE_RESULTS=results,
            LAST_TILE_RESULTS=results if cut.reduced else cut.in_last_chunk(results),
            TRIPS=cut.trips,
            TRIPS_IN_X=_pairs(cut.outside(reduced=True)),
            TRIPS_IN_TERMS=_pairs(cut.outside(reduced=True, among_their_kind=True)),
            PARTS=tiling.parts,
            PART_TRIPS=tiling.part_trips,
            THREADS=self.threads,
            ACROSS=tiling.width,
            LAYERS=tiling.layers,
            PACKS=tiling.packs,
            DEPTH=tiling.depth,
            SLICE=slots.slice,
            PADDING=slots.padding,
            LAYER_PITCH=slots.layer_pitch,
            LANES=slots.lanes,
            MEMBERS=count(slots.axes(reduced=True)),
            MEMBERS_IN_SHARED=_pairs(slots.members),
            RESULTS_IN_SHARED=_pairs(slots.axes(reduced=False)),
        )
        arguments = [*buffers, c_float(problem.alpha), c_float(problem.beta)]
        return (Launch if self.first else EarlyLaunch)(kernel, cut.tiles * tiling.parts, self.threads, arguments)


def _pairs(axes: Sequence[Strided]) -> str:
    """For access.h's Axes."""
    return ",".join(f"{length},{stride}" for length, stride in axes if length > 1) or "1,0"


def _real(problem: Reduce) -> DType:
    """A wider type cannot make an extreme more exact."""
    return FP32 if problem.operation.selects and problem.dtype != FP64 else problem.accumulator


def _steps(problem: Reduce, style: Style, device: DeviceInfo) -> list[_Step]:
    def step(axes: tuple[Axis, ...], dtype: DType, style: Style, first: bool) -> _Step:
        tiling = tile(axes, VECTOR_BYTES // dtype.size, style, device.compute_units, device.wave)
        return _Step(problem, tiling, device.wave, first)

    first = step(problem.merged_axes, problem.dtype, style, first=True)
    if first.last:
        return [first]
    axes = Axis(first.tiling.parts, True), Axis(problem.results, False)
    return [first, step(axes if problem.results > 1 else axes[:1], first.real, _MERGING_PARTS, first=False)]


def _plan(steps: Sequence[_Step], style: Style) -> Plan:
    first, workspace = steps[0], Workspace()

    def region(size: int) -> Argument:
        address = workspace.take(size)
        return lambda buffers: c_void_p(address(buffers))

    outputs = buffers_or_null(first.problem, ["y", "indices"])
    if first.last:
        launches = [first.launch(["x", None, *outputs])]
    else:
        partials = first.tiling.parts * first.problem.results
        values = region(partials * first.real.size)
        positions = region(partials * INT32.size) if first.problem.positions else None
        launches = [first.launch(["x", None, values, positions]), steps[1].launch([values, positions, *outputs])]
    return Plan(launches, workspace.size, sum(step.chain for step in steps), dataclasses.asdict(style))
