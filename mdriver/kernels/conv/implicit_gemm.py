"""The tiled implicit GEMM: which tile, and into how many parts the sums are split."""

import math
from collections.abc import Sequence
from ctypes import Structure, c_uint32, c_uint64
from dataclasses import dataclass

from mdriver.base.integers import ceil_div
from mdriver.core.plan import Plan, distinct
from mdriver.kernels.conv import launches
from mdriver.kernels.conv.geometry import Point, channel_gap, geometry, point, point_gap
from mdriver.kernels.conv.solver import Algorithm, ConvSolver
from mdriver.kernels.lib.tiles.register_tile import Tile
from mdriver.ops.conv.problem import Canonical, Conv
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import most_blocks

_LONGEST_PART = 8192  # terms; one sum of more would lose too much to rounding
_SHORTEST_PART = 128
_BORDER_BITS = 32
_CLOSE = 1.1  # Find also times the second tiling, if its estimate is within this factor

_TILES = (
    Tile(128, 128, 8, 8, step=16, resident=2, cost=1.2),
    Tile(128, 96, 8, 12, step=8, resident=3, cost=1.3),
    Tile(128, 64, 8, 8, step=16, resident=3, cost=1.28),
    Tile(128, 32, 8, 4, step=16, resident=4, cost=1.58),
    Tile(128, 16, 4, 4, step=16, resident=5, cost=2.07),
    Tile(64, 64, 8, 8, step=8, resident=6, cost=1.49),
    Tile(32, 32, 4, 4, step=16, resident=12, cost=2.1),
)


class _Schedule(Structure):
    _fields_ = (
        ("part_terms", c_uint64),
        *((name, c_uint32) for name in ("row_tiles", "column_tiles", "groups")),
        ("phases", Point),
        ("channels_first", c_uint32),
    )


@dataclass(frozen=True)
class _Tiling:
    """Of the matrices of matrices.h. Rows and terms are those of the largest phase."""

    plain: Canonical
    tile: Tile
    wanted_parts: int

    @property
    def phases(self) -> list[int]:
        return [min(axis.stride, axis.size) if self.plain.direction == "bwd" else 1 for axis in self.plain.axes]

    @property
    def row_tiles(self) -> int:
        plain = self.plain
        phase_pixels = plain.x.shape[0] * math.prod(ceil_div(axis.size, axis.stride) for axis in plain.axes)
        rows = {"fwd": plain.pixels, "bwd": phase_pixels, "wrw": plain.inputs * plain.taps}[plain.direction]
        return ceil_div(rows, self.tile.rows)

    @property
    def column_tiles(self) -> int:
        return ceil_div(self.plain.inputs if self.plain.direction == "bwd" else self.plain.outputs, self.tile.columns)

    @property
    def part_terms(self) -> int:
        step = self.tile.step
        return min(_LONGEST_PART, step * ceil_div(self.plain.terms, step * self.wanted_parts))

    @property
    def parts(self) -> int:
        return ceil_div(self.plain.terms, self.part_terms)

    @property
    def blocks(self) -> int:
        return self.row_tiles * self.column_tiles * math.prod(self.phases) * self.plain.groups * self.parts

    def instructions(self, device: DeviceInfo) -> float:
        plain, tile, phases = self.plain, self.tile, math.prod(self.phases)
        mean_share = plain.outputs * plain.taps / phases / plain.terms if plain.direction == "bwd" else 1
        setting_up = 22 * tile.rows * tile.columns + 350 * (tile.rows + tile.columns)
        scattered_writes = 100 * plain.x.count if phases > 1 else 0
        adding_parts = 45 * self.blocks * tile.rows * tile.columns + 1_500_000 * device.compute_units
        product = tile.instructions(self.blocks, self.part_terms * min(1, mean_share), device, setting_up)
        return product + scattered_writes + adding_parts * (self.parts > 1)


class ImplicitGemm(ConvSolver):
    id, name, algorithm = 1002, "implicit_gemm", Algorithm.IMPLICIT_GEMM

    def refusal(self, problem: Conv, device: DeviceInfo) -> str | None:
        if problem.is_bias:
            return "it has no bias kernels"
        return None if _tilings(problem, device) else "it would need more blocks than a launch can have"

    def plan(self, problem: Conv, device: DeviceInfo) -> Plan:
        return _plan(problem, device, _tilings(problem, device)[0])

    def plans(self, problem: Conv, device: DeviceInfo) -> Sequence[Plan]:
        return distinct(_plan(problem, device, tiling) for tiling in _tilings(problem, device))

    def shortlist(self, problem: Conv, device: DeviceInfo) -> Sequence[Plan]:
        tilings = _tilings(problem, device)[:2]
        close = (t for t in tilings if t.instructions(device) <= _CLOSE * tilings[0].instructions(device))
        return distinct(_plan(problem, device, tiling) for tiling in close)

    def instructions(self, problem: Conv, device: DeviceInfo) -> float:
        return _tilings(problem, device)[0].instructions(device)


def _tilings(problem: Conv, device: DeviceInfo) -> list[_Tiling]:
    """The likeliest first. Splitting the sums gives a device more blocks when the result is small."""
    plain, tilings = problem.plain, []
    for tile in _TILES:
        if problem.dtype.whole and tile.own_columns > 8:
            continue  # it would spill on RDNA
        whole = _Tiling(plain, tile, 1)
        most_parts = ceil_div(plain.terms, _SHORTEST_PART)
        to_fill = (
            rounds * tile.resident * device.compute_units * whole.parts // whole.blocks for rounds in (0, 1, 2, 4)
        )
        tilings += [_Tiling(plain, tile, parts) for parts in {max(1, min(most_parts, parts)) for parts in to_fill}]
    possible = (tiling for tiling in tilings if tiling.blocks <= most_blocks(tiling.tile.threads))
    return sorted(possible, key=lambda tiling: (tiling.instructions(device), tiling.parts))


def _plan(problem: Conv, device: DeviceInfo, tiling: _Tiling) -> Plan:
    plain, tile = problem.plain, tiling.tile
    counts = tiling.row_tiles, tiling.column_tiles, plain.groups
    channels_first, a_along_terms, b_along_terms, result_along_rows = _lane_directions(plain)
    schedule = _Schedule(tiling.part_terms, *counts, point(tiling.phases), channels_first)
    return launches.plan(
        problem,
        device,
        "implicit_gemm.hip",
        "conv_implicit_gemm",
        tiling.blocks,
        [geometry(plain), schedule],
        chain=tiling.part_terms,
        threads=tile.threads,
        parts=tiling.parts,
        tf32=problem.tf32,
        variant={"tile": tile.name, "tf32": problem.tf32},
        A_ALONG_TERMS=a_along_terms,
        B_ALONG_TERMS=b_along_terms,
        RESULT_ALONG_ROWS=result_along_rows,
        PACKED_ROWS=_rows_are_packed(plain),
        PACKED_COLUMNS=_columns_are_packed(plain),
        BORDER=_border(plain),
        SPLIT=tiling.parts > 1,
        BLENDS=problem.blends,
        **tile.constants,
    )


def _border(plain: Canonical) -> int:
    """NEVER, BY_BITS or BY_POINTS of matrices.h."""
    if plain.direction == "bwd":
        never = all(axis.filter == 1 and (axis.size + axis.pad - 1) // axis.stride < axis.output for axis in plain.axes)
    else:
        never = not any(axis.pad for axis in plain.axes)
    return 0 if never else 1 if sum(axis.filter for axis in plain.axes) < _BORDER_BITS else 2


def _rows_are_packed(plain: Canonical) -> bool:
    """Whether each four lie side by side, in `a` and in the result."""
    pointwise = all((axis.filter, axis.stride, axis.pad) == (1, 1, 0) for axis in plain.axes)
    planes = point_gap(plain.x) == point_gap(plain.y) == 1 and math.prod(plain.x.shape[2:]) % 4 == 0
    return plain.direction != "wrw" and pointwise and planes


def _columns_are_packed(plain: Canonical) -> bool:
    """The same in `b`."""
    return plain.direction == "bwd" and plain.w.vector == 1 and channel_gap(plain.w) == 1 and plain.inputs % 4 == 0


def _lane_directions(plain: Canonical) -> tuple[bool, bool, bool, bool]:
    """In each tensor, lanes go along the index whose elements are closest. Says whether successive taps differ in
    their channel, whether lanes go along the terms in `a` and in `b`, and whether along the rows in the result."""
    a, image = (plain.y, plain.x) if plain.direction == "bwd" else (plain.x, plain.y)
    channels_first = channel_gap(a) < point_gap(a)
    along_pixels = point_gap(image) < channel_gap(image)
    w_gaps = plain.w.strides[0] if plain.outputs > 1 else math.inf, channel_gap(plain.w)
    column_gap, tap_channel_gap = w_gaps[::-1] if plain.direction == "bwd" else w_gaps
    along_taps = (tap_channel_gap if channels_first or plain.taps == 1 else point_gap(plain.w)) < column_gap
    if plain.direction == "wrw":
        return channels_first, not channels_first, along_pixels, along_taps
    return channels_first, channels_first, along_taps, along_pixels
