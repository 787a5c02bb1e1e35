"""How rows are mapped to threads, blocks and teams. place.h says what the numbers mean."""

import math
from dataclasses import dataclass
from typing import Any

from mdriver.base.integers import ceil_div, power_of_two_from
from mdriver.core.tensor import DType, Rows
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import most_blocks

WIDEST = 16  # bytes in one access
_OVERHEAD = 8  # a thread's other registers, counted in elements
_MOST_STEPS = 256  # tiles that one block adds into its column sums: bounds their rounding


@dataclass(frozen=True, kw_only=True)
class Style:
    """What to aim for, whatever the shape."""

    elements: int  # of a row, in one thread
    occupancy: int  # threads that must fit a compute unit, which limits their registers
    ahead: int = 0  # elements of each input that a thread has in flight, if that is more than one tile's
    threads: int = 128  # in a block, unless one row needs more
    most_threads: int = 512  # beyond that a row goes to a team
    coalesced_bytes: int = 128  # that adjacent threads should cover together
    hold_weights: bool = True  # keeps the weights in registers from tile to tile
    prefetch: bool = False  # the next tile, into the L2 cache
    may_stage: bool = True  # moves rows that allow only narrow packs through shared memory
    persistent: bool = False  # a persistent kernel: it launches no more blocks than run at a time
    # Only for a kernel that has nothing for each column or row but its totals:
    across: int = 1  # strided rows that a pack may span
    peel: bool = False  # peels the ends off an unaligned row so that it has wide packs, in place of staging it


@dataclass(frozen=True, kw_only=True)
class Tiling:
    rows: Rows
    dtype: DType
    vec: int
    held: int
    lanes: int
    threads: int
    team: int
    ahead: int
    resident: int
    teams: int
    staged: bool
    hold_weights: bool
    prefetch: bool
    peeled: int
    cooperative: bool  # a team's blocks wait for each other; else it takes two launches

    @property
    def tile_rows(self) -> int:
        return self.threads // self.lanes

    @property
    def across(self) -> int:
        return self.vec if self.rows.stride > 1 else 1

    @property
    def tiles(self) -> int:
        return ceil_div(self.rows.count // self.across, self.tile_rows)

    @property
    def steps(self) -> int:
        return ceil_div(self.tiles, self.teams)

    @property
    def slice(self) -> int:
        """A block's columns. They are shared evenly, so that few packs need a mask, and in whole cache lines if packs
        are wide."""
        along, packed = self.vec // self.across, self.rows.length - self.peeled
        unit = along * (8 if along * self.dtype.size == WIDEST else 1)
        return min(packed, ceil_div(packed, self.team * unit) * unit)

    def staging_bytes(self, inputs: int) -> int:
        """The shared memory of transfer.h, with room for a ragged vector at either end."""
        return self.staged * inputs * (self.tile_rows * self.slice * self.dtype.size // WIDEST + 2) * WIDEST

    def column_sum_bytes(self, wave: int) -> int:
        """The shared memory of columns.h."""
        waves = self.tile_rows * self._wave_lanes(wave) // wave
        return 4 * waves * self.slice if waves > 1 else 0

    def row_chain(self, wave: int) -> int:
        """Additions on the longest path along a row: in a pack, a thread, the block, and a cooperative team."""
        in_wave = self._wave_lanes(wave)
        in_block = int(math.log2(in_wave)) + self.lanes // in_wave
        helpers = max(1, min(wave, self.lanes // self.across) // 2)  # at least
        in_team = ceil_div(self.team, helpers) + helpers.bit_length() if self.team > 1 and self.cooperative else 0
        return self.vec // self.across + self.held + ceil_div(self.peeled, self.lanes) + in_block + in_team

    def column_chain(self, wave: int) -> int:
        """Additions down a column, as far as a team's partial sum."""
        wave_rows = wave // self._wave_lanes(wave)
        return self.steps + int(math.log2(wave_rows)) + self.tile_rows // wave_rows

    def _wave_lanes(self, wave: int) -> int:
        return max(1, wave // self.tile_rows) if self.rows.stride > 1 else min(self.lanes, wave)

    def parameters(self) -> dict[str, int]:
        """Those that tell it from another tiling of the same problem."""
        names = "vec held lanes threads team ahead resident teams staged hold_weights prefetch peeled cooperative"
        return {name: int(getattr(self, name)) for name in names.split()}

    def constants(self) -> dict[str, Any]:
        """Neither the number of rows nor that of teams is among them, so problems share code."""
        host_only = "teams", "cooperative"
        chosen = {name.upper(): value for name, value in self.parameters().items() if name not in host_only}
        shape = {"LENGTH": self.rows.length, "PITCH": self.rows.stride, "SLICE": self.slice, "LOOPS": self.steps > 1}
        return {"TYPE": self.dtype.name, **shape, **chosen}


def tile(rows: Rows, dtype: DType, style: Style, device: DeviceInfo, largest_team: int) -> Tiling:
    vec, peeled = _packing(rows, WIDEST // dtype.size, style)
    staged = style.may_stage and rows.stride == 1 and vec * dtype.size < WIDEST
    across = vec if rows.stride > 1 else 1
    packs, held = (rows.length - peeled) * across // vec, max(1, style.elements // vec)
    if rows.stride > 1:
        in_packs = Rows(outer=rows.outer, length=rows.length, stride=rows.stride // vec)
        lanes, threads = _strided_block(in_packs, vec * dtype.size, style, held)
    else:
        least_lanes = 1 if staged else style.coalesced_bytes // (vec * dtype.size)
        lanes, threads = _block(packs, held, least_lanes, style, device.wave)
    team = ceil_div(packs, lanes * held) if lanes * _most_held(held) < packs else 1
    held = ceil_div(packs, team * lanes)

    tiles = ceil_div(rows.count // across, threads // lanes)
    resident = _resident(style, threads, held * vec)
    at_once = max(1, device.compute_units * resident // team)  # teams that are resident together
    ahead = max(1, min(round(style.ahead / (held * vec)), 8, ceil_div(tiles, at_once)))
    teams = at_once * ceil_div(tiles, at_once * _MOST_STEPS) if style.persistent else ceil_div(tiles, ahead)
    teams = min(teams, tiles, max(1, most_blocks(threads) // team))
    return Tiling(
        rows=rows,
        dtype=dtype,
        vec=vec,
        held=held,
        lanes=lanes,
        threads=threads,
        team=team,
        ahead=ahead,
        resident=resident,
        teams=teams,
        staged=staged,
        hold_weights=style.hold_weights,
        prefetch=style.prefetch and not staged,
        peeled=peeled,
        cooperative=team <= largest_team,
    )


def _packing(rows: Rows, widest: int, style: Style) -> tuple[int, int]:
    """The elements in a pack, and those that are peeled off a row."""
    if rows.stride > 1:
        return math.gcd(rows.stride, widest, style.across), 0
    if style.peel and rows.length % widest and rows.length >= 2 * widest:
        most_ahead = widest - math.gcd(rows.length, widest)  # elements before the first aligned address
        return widest, most_ahead + (rows.length - most_ahead) % widest
    return math.gcd(rows.length, widest), 0


def _resident(style: Style, threads: int, elements: int) -> int:
    """Blocks in a compute unit: fewer where a thread holds more than the style asks. One too many makes registers
    spill, which can halve the speed."""
    occupancy = style.occupancy * (_OVERHEAD + style.elements) / (_OVERHEAD + elements)
    return max(1, min(round(occupancy / threads), style.occupancy // threads))


def _most_held(held: int) -> int:
    """A little more than the style asks is better than twice the lanes, or a team."""
    return held + max(1, held // 4)


def _block(packs: int, held: int, least_lanes: int, style: Style, wave: int) -> tuple[int, int]:
    """Lanes and threads, for rows whose elements are adjacent."""
    lanes = power_of_two_from(max(ceil_div(packs, _most_held(held)), min(least_lanes, packs)))
    if lanes > 2 * wave:  # whole waves, and no more than the row or a team's slice of it needs
        team = 1 if lanes <= style.most_threads else ceil_div(packs, style.most_threads * held)
        slice_packs = ceil_div(packs, team)
        lanes = min(style.most_threads, ceil_div(slice_packs, held * wave) * wave)
    return lanes, lanes * max(1, style.threads // lanes)


def _strided_block(rows: Rows, pack_bytes: int, style: Style, held: int) -> tuple[int, int]:
    """The same for strided rows, where adjacent threads take adjacent rows."""
    adjacent = min(power_of_two_from(rows.stride), max(1, style.coalesced_bytes // pack_bytes))
    lanes = min(power_of_two_from(ceil_div(rows.length, _most_held(held))), style.most_threads // adjacent)
    return lanes, max(style.threads, lanes * adjacent)
