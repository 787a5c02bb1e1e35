"""One launch of reduce.hip: its types, its constants and what it adds to the chain."""

from collections.abc import Sequence
from ctypes import c_float
from dataclasses import dataclass

from mdriver import kernels
from mdriver.base.integers import round_up
from mdriver.core.tensor import FP32, FP64, INT32, DType
from mdriver.kernels.lib.axes import VECTOR_BYTES, pairs
from mdriver.kernels.reduce.slots import Slots, best_slots
from mdriver.kernels.reduce.tiling import Tiling, count
from mdriver.ops.lib.reduction import Reduction
from mdriver.runtime.launch import Argument, EarlyLaunch, Launch


@dataclass(frozen=True)
class Step:
    problem: Reduction
    tiling: Tiling
    wave: int
    first: bool

    @property
    def last(self) -> bool:
        return self.tiling.splits == 1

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
        in_registers = tiling.split_trips // tiling.layers * (tiling.cut.vector if tiling.cut.along_vectors else 1)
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
            NAN_IS_ZERO=problem.nan_counts_as_zero,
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
            TILES_IN_X=pairs(cut.outside(reduced=False)),
            TILES_IN_Y=pairs(cut.outside(reduced=False, among_their_kind=True)),
            TILE_RESULTS=results,
            LAST_TILE_RESULTS=results if cut.reduced else cut.in_last_chunk(results),
            TRIPS=cut.trips,
            TRIPS_IN_X=pairs(cut.outside(reduced=True)),
            TRIPS_IN_TERMS=pairs(cut.outside(reduced=True, among_their_kind=True)),
            SPLITS=tiling.splits,
            SPLIT_TRIPS=tiling.split_trips,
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
            MEMBERS_IN_SHARED=pairs(slots.members),
            RESULTS_IN_SHARED=pairs(slots.axes(reduced=False)),
        )
        arguments = [*buffers, c_float(problem.alpha), c_float(problem.beta)]
        return (Launch if self.first else EarlyLaunch)(kernel, cut.tiles * tiling.splits, self.threads, arguments)


def _real(problem: Reduction) -> DType:
    """A wider type cannot make an extreme more exact."""
    return FP32 if problem.operation.selects and problem.dtype != FP64 else problem.accumulator
