"""The tiled implicit GEMM: which tile, and into how many parts the sums are split."""

import math
from collections.abc import Sequence
from ctypes import Structure, c_uint32, c_uint64
from dataclasses import dataclass
from typing import NamedTuple

from mdriver.integers import ceil_div
from mdriver.kernels.conv import launches
from mdriver.kernels.conv.launches import THREADS, Point, channel_gap, point_gap
from mdriver.kernels.conv.solver import Algorithm, ConvSolver
from mdriver.ops.conv.problem import Conv, Plain
from mdriver.ops.solver import Plan, distinct
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import most_blocks

_STEP = 16
_LONGEST_PART = 8192  # terms; one sum of more would lose too much to rounding
_SHORTEST_PART = 128
_RESIDENT = 2  # blocks in a compute unit


class _Tile(NamedTuple):
    rows: int
    columns: int
    own_rows: int
    own_columns: int


_TILES = (_Tile(128, 128, 8, 8), _Tile(128, 64, 8, 4), _Tile(256, 32, 8, 4), _Tile(64, 64, 4, 4), _Tile(256, 16, 4, 4))


class _Schedule(Structure):
    _fields_ = (
        ("part_terms", c_uint64),
        *((name, c_uint32) for name in ("row_tiles", "column_tiles", "groups")),
        ("phases", Point),
        *((name, c_uint32) for name in ("channels_first", "a_along_terms", "b_along_terms", "result_along_rows")),
    )


@dataclass(frozen=True)
class _Tiling:
    """Of the matrices of matrices.h. Rows and terms are those of the largest phase."""

    plain: Plain
    tile: _Tile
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
        return min(_LONGEST_PART, _STEP * ceil_div(self.plain.terms, _STEP * self.wanted_parts))

    @property
    def parts(self) -> int:
        return ceil_div(self.plain.terms, self.part_terms)

    @property
    def blocks(self) -> int:
        return self.row_tiles * self.column_tiles * math.prod(self.phases) * self.plain.groups * self.parts

    def instructions(self, device: DeviceInfo) -> float:
        tile, at_once = self.tile, _RESIDENT * device.compute_units
        fetches = (30 * tile.rows + 12 * tile.columns) * _STEP
        step = tile.rows * tile.columns * _STEP * 1.2 + fetches + 100 * THREADS
        block = self.part_terms // _STEP * step + 30 * tile.rows * tile.columns + 1500 * THREADS
        adding_parts = 60 * self.blocks * tile.rows * tile.columns + 400_000 * at_once if self.parts > 1 else 0
        return ceil_div(self.blocks, at_once) * at_once * block + adding_parts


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

    def instructions(self, problem: Conv, device: DeviceInfo) -> float:
        return _tilings(problem, device)[0].instructions(device)


def _tilings(problem: Conv, device: DeviceInfo) -> list[_Tiling]:
    """The likeliest first. Splitting the sums gives a device more blocks when the result is small."""
    plain, tilings = problem.plain, []
    for tile in _TILES:
        whole = _Tiling(plain, tile, 1)
        most_parts = ceil_div(plain.terms, _SHORTEST_PART)
        to_fill = (rounds * _RESIDENT * device.compute_units * whole.parts // whole.blocks for rounds in (0, 1, 2, 4))
        tilings += [_Tiling(plain, tile, parts) for parts in {max(1, min(most_parts, parts)) for parts in to_fill}]
    possible = (tiling for tiling in tilings if tiling.blocks <= most_blocks(THREADS))
    return sorted(possible, key=lambda tiling: (tiling.instructions(device), tiling.parts))


def _plan(problem: Conv, device: DeviceInfo, tiling: _Tiling) -> Plan:
    plain, tile = problem.plain, tiling.tile
    counts = tiling.row_tiles, tiling.column_tiles, plain.groups
    schedule = _Schedule(tiling.part_terms, *counts, launches.point(tiling.phases), *_lane_directions(plain))
    return launches.plan(
        problem,
        device,
        "implicit_gemm.hip",
        "conv_implicit_gemm",
        tiling.blocks,
        [launches.geometry(plain), schedule],
        chain=tiling.part_terms,
        parts=tiling.parts,
        tf32=problem.tf32,
        variant={"tile": f"{tile.rows}x{tile.columns}", "tf32": problem.tf32},
        STEP=_STEP,
        TILE_ROWS=tile.rows,
        TILE_COLUMNS=tile.columns,
        OWN_ROWS=tile.own_rows,
        OWN_COLUMNS=tile.own_columns,
    )


def _lane_directions(plain: Plain) -> tuple[bool, bool, bool, bool]:
    """The last four fields of the schedule: in each tensor, lanes go along the index whose elements are closest."""
    a, image = (plain.y, plain.x) if plain.direction == "bwd" else (plain.x, plain.y)
    channels_first = channel_gap(a) < point_gap(a)
    along_pixels = point_gap(image) < channel_gap(image)
    w_gaps = plain.w.strides[0] if plain.outputs > 1 else math.inf, channel_gap(plain.w)
    column_gap, tap_channel_gap = w_gaps[::-1] if plain.direction == "bwd" else w_gaps
    along_taps = (tap_channel_gap if channels_first or plain.taps == 1 else point_gap(plain.w)) < column_gap
    if plain.direction == "wrw":
        return channels_first, not channels_first, along_pixels, along_taps
    return channels_first, channels_first, along_taps, along_pixels
