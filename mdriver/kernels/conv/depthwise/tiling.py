"""How a style cuts a problem into strips, teams and tiles. The terms are those of strip.h, team.h and staged.hip."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mdriver.base.integers import ceil_div, round_up
from mdriver.ops.conv.problem import Canonical

PIECE_BYTES = 16
SMALL_FILTER = 9  # taps; up to here memory sets the pace, and beyond it the arithmetic


class Style(NamedTuple):
    """What a search may vary."""

    channels: int  # of a strip
    columns: int
    ahead: int = 1  # steps whose loads are in flight
    prefetched: int = 0  # further steps that are prefetched into the cache
    staged: bool = False
    threads: int = 128
    steps: int = 1  # of a strip
    teams: int = 1  # in a block, unless it is staged: then it has as many as fit
    tiles: int = 1  # for a block, if it is staged


class Side(NamedTuple):
    """`in` or `out`."""

    height: int
    width: int
    top: int
    rows: int  # of a step
    columns: int  # of a strip
    reach: int  # rows that a single step needs

    def rows_for(self, steps: int) -> int:
        return min(self.height, (steps - 1) * self.rows + self.reach)


def is_channels_last(conv: Canonical) -> bool:
    return conv.groups > 1 and conv.x.memory_order[-1] == 1


def steps_in_plane(conv: Canonical) -> int:
    down = conv.axes[0]
    return ceil_div(down.size + down.pad % down.stride, down.stride) if conv.direction == "bwd" else down.output


def columns_in_plane(conv: Canonical) -> int:
    across = conv.axes[1]
    return ceil_div(across.size, across.stride) if conv.direction == "bwd" else across.output


def evenly(count: int, most: int) -> int:
    """The size of the fewest equal shares of at most that size."""
    return ceil_div(count, ceil_div(count, max(1, most)))


@dataclass(frozen=True)
class Tiling:
    conv: Canonical
    style: Style

    @property
    def stages(self) -> int:
        return ceil_div(self.conv.axes[0].filter, self.conv.axes[0].stride)

    @property
    def skips(self) -> bool:
        return self.conv.taps > SMALL_FILTER

    @property
    def weights(self) -> int:
        return self.style.channels * self.conv.taps

    @cached_property
    def sides(self) -> tuple[Side, Side]:
        (down, across), columns = self.conv.axes, self.style.columns
        x = Side(
            height=down.size,
            width=across.size,
            top=-down.pad,
            rows=down.stride,
            columns=columns * across.stride,
            reach=down.filter,
        )
        y = Side(height=down.output, width=across.output, top=0, rows=1, columns=columns, reach=1)
        if self.conv.direction != "bwd":
            return x, y
        dy = y._replace(top=down.pad // down.stride - (self.stages - 1), reach=self.stages)
        return dy, x._replace(top=-(down.pad % down.stride), reach=down.stride)

    @cached_property
    def window(self) -> int:
        """Elements of `in` that a step reads."""
        side, across = self.sides[0], self.conv.axes[1]
        more = (across.filter - 1) // across.stride if self.conv.direction == "bwd" else across.filter - across.stride
        return side.rows * (side.columns + more) * self.style.channels

    @cached_property
    def patch(self) -> int:
        """Elements of `out` in a step."""
        return self.sides[1].rows * self.sides[1].columns * self.style.channels

    @property
    def walked(self) -> int:
        """Steps, with those that fill the stages."""
        return round_up(self.style.steps + self.stages - 1, self.style.ahead)

    def pack(self, side: Side) -> int:
        if is_channels_last(self.conv):
            return self.style.channels
        sizes = side.width | side.columns | PIECE_BYTES // self.conv.x.dtype.size
        return sizes & -sizes  # the largest power of two that divides them all

    @cached_property
    def strips(self) -> int:
        return ceil_div(columns_in_plane(self.conv), self.style.columns)

    @cached_property
    def bands(self) -> int:
        return ceil_div(steps_in_plane(self.conv), self.style.steps)

    @cached_property
    def bands_in_tile(self) -> int:
        return evenly(self.bands, self.style.threads // self.strips)

    @property
    def tiles_in_plane(self) -> int:
        return ceil_div(self.bands, self.bands_in_tile)

    @cached_property
    def team_size(self) -> int:
        return self.strips * self.bands_in_tile if self.style.staged else self.style.threads // self.teams

    @cached_property
    def teams(self) -> int:
        if not self.style.staged:
            return self.style.teams
        return 1 if self.tiles_in_plane > 1 else evenly(self.conv.groups, self.style.threads // self.team_size)

    @property
    def chunks(self) -> int:
        return ceil_div(self.conv.groups, self.teams * self.style.channels)

    @cached_property
    def splits(self) -> int:
        images = self.conv.x.shape[0]
        if self.style.staged:
            return ceil_div(images * self.tiles_in_plane, self.style.tiles)
        return ceil_div(images * self.bands * self.strips, self.team_size)

    @property
    def blocks(self) -> int:
        return self.chunks * self.splits

    def tile_pieces(self, side: Side) -> int:
        rows = (self.teams - 1) * side.height + side.rows_for(self.bands_in_tile * self.style.steps)
        return self._pieces(rows * side.width) if self.style.staged else 0

    @property
    def filter_pieces(self) -> int:
        return 0 if self.conv.direction == "wrw" else self._pieces(self.teams * self.weights)

    def per_thread(self, pieces: int) -> int:
        """Rounded up to an even number, so that more shapes share their code."""
        return 2 * ceil_div(max(1, pieces), 2 * self.style.threads)

    @property
    def shared_bytes(self) -> int:
        tile_in, tile_out = map(self.tile_pieces, self.sides)
        sums = ceil_div(self.weights, 4) * self.style.threads if self.conv.direction == "wrw" else 0
        return PIECE_BYTES * max(sums, tile_in + max(tile_out, self.filter_pieces))

    def _pieces(self, elements: int) -> int:
        """The pieces that a run may touch."""
        piece = PIECE_BYTES // self.conv.x.dtype.size
        return ceil_div(elements + piece - 1, piece)
