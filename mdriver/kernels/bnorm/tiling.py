"""How a problem is cut into groups, teams and vectors. place.h and tile.h say what the numbers mean."""

import math
from dataclasses import dataclass

from mdriver.ops.bnorm import BatchNorm, View
from mdriver.runtime.device import DeviceInfo

_SCRATCH_LIMIT = 44 << 10  # static shared memory for a block's sums; NVIDIA allows 48 KiB


def _ceil_div(a: int, b: int) -> int:
    return -(-a // b)


@dataclass(frozen=True)
class Style:
    """What to aim for, whatever the shape."""

    threads: int
    held_bytes: int  # of input that a thread keeps in registers
    segment_bytes: int  # contiguous, at least, where a channel's plane is shorter
    resident: int = 1  # blocks that must fit a compute unit
    vector_bytes: int = 16
    stash: bool = False  # whether shared memory holds data too
    hints: int = 0


@dataclass(frozen=True)
class Grouping:
    """The channels that a team takes, and the vectors in which it reads them."""

    view: View
    vec: int
    group: int
    fold: int = 1

    @property
    def groups(self) -> int:
        return _ceil_div(self.view.channels, self.group)

    @property
    def lanes(self) -> int:
        return 1 if self.group == 1 or self.view.inner % self.vec == 0 else self.vec

    @property
    def segment(self) -> int:
        ragged = self.group == 1 and self.view.inner % self.vec != 0
        return (self.fold * self.group * self.view.inner + ragged * (2 * self.vec - 2)) // self.vec

    @property
    def period(self) -> int:
        return 1 if self.group == 1 else self.segment

    def turns(self, threads: int) -> int:
        """The steps that one block alone would need for a group."""
        return _ceil_div(self.view.rows // self.fold * self.segment, threads // self.period * self.period)

    def entries(self, threads: int, wave: int) -> int:
        """Partial sums of each kind that a block puts in shared memory."""
        return threads // (self.period if wave % self.period else wave) * self.period * self.lanes

    def scratch_bytes(self, threads: int, wave: int, sums: int) -> int:
        return 4 * sums * self.entries(threads, wave) * 33 // 32 + 24 * self.group + 128


@dataclass(frozen=True)
class Tiling:
    grouping: Grouping
    threads: int
    team: int
    held: int
    stashed: int
    resident: int
    hints: int

    @property
    def blocks(self) -> int:
        return self.grouping.groups * self.team

    @property
    def steps(self) -> int:
        return _ceil_div(self.grouping.turns(self.threads), self.team)

    def helpers(self, wave: int) -> int:
        return min(wave, 1 << (self.threads // self.grouping.group).bit_length() - 1)

    def chain(self, wave: int) -> int:
        """Additions on the longest path: in a thread, across a wave, through the block, then through the team."""
        grouping, helpers = self.grouping, self.helpers(wave)
        in_thread = self.steps * grouping.vec // grouping.lanes
        in_block = _ceil_div(grouping.entries(self.threads, wave), grouping.group * helpers)
        return in_thread + in_block + _ceil_div(self.team, helpers) + 3 * int(math.log2(wave))

    def variant(self) -> dict[str, int]:
        grouping = {name: getattr(self.grouping, name) for name in ("vec", "group", "fold")}
        return grouping | {name: getattr(self, name) for name in ("threads", "team", "held", "stashed", "resident", "hints")}


def item_bytes(problem: BatchNorm, vec: int) -> int:
    """Registers or shared memory for one vector of each input."""
    inputs = (problem.types.data, problem.types.gradient) if problem.pass_name == "bwd" else (problem.types.data,)
    sizes = [max(4, vec * dtype.size) for dtype in inputs]
    return _ceil_div(sum(sizes), max(sizes)) * max(sizes)


def sum_count(problem: BatchNorm) -> int:
    """Sums for each channel: three for batch statistics, two for the gradients."""
    if problem.pass_name == "bwd":
        return 2 if problem.saved else 5
    return 3 if problem.reduces else 0


def group_channels(problem: BatchNorm, device: DeviceInfo, style: Style) -> Grouping:
    """The widest vectors that the shape allows, in segments about as long as the style asks."""
    view = problem.view
    if view.channels == 1:
        view = View(1, 1, view.values)
    size = problem.types.data.size
    vec = style.vector_bytes // (problem.types.gradient.size if problem.pass_name == "bwd" else size)
    while vec:
        grouping = _try_grouping(view, vec, min(style.segment_bytes // size, style.threads * view.inner))
        if (
            grouping
            and max(grouping.period, grouping.group) <= style.threads
            and grouping.scratch_bytes(style.threads, device.wave, sum_count(problem)) <= _SCRATCH_LIMIT
        ):
            return grouping
        vec //= 2
    return Grouping(view, vec=1, group=max(1, min(view.channels, 32 // view.inner)))


def _try_grouping(view: View, vec: int, segment: int) -> Grouping | None:
    rows, channels, inner = view
    if inner >= segment or channels == 1:
        # Masking the ends of odd planes pays once they are long. The last vector must not pass the tensor's end.
        if inner % vec == 0 or (inner >= 64 * vec and rows * channels * inner % vec == 0):
            return Grouping(view, vec, group=1)
        if channels == 1:
            return None
    fold = vec // math.gcd(channels * inner, vec)
    if fold > 1:
        return Grouping(view, vec, channels, fold) if rows % fold == 0 else None
    step = vec // math.gcd(inner, vec)
    return Grouping(view, vec, min(channels, _ceil_div(segment, inner * step) * step))


def tile(problem: BatchNorm, device: DeviceInfo, style: Style, largest_team: int) -> Tiling:
    grouping = group_channels(problem, device, style)
    turns, item = grouping.turns(style.threads), item_bytes(problem, grouping.vec)
    held = max(1, min(style.held_bytes // item, 32))
    if not problem.reduces:
        team = _ceil_div(turns, held)
        return Tiling(grouping, style.threads, team, _ceil_div(turns, team), 0, style.resident, style.hints)

    scratch = grouping.scratch_bytes(style.threads, device.wave, sum_count(problem))
    # An eighth is left to the L1 cache, which on NVIDIA shares this memory and bounds the loads in flight.
    room = (device.shared_bytes * 7 // 8 // style.resident - scratch) // (item * style.threads)
    stashed = max(0, room) if style.stash else 0

    # Enough blocks to keep a group on the chip, and more if the device would otherwise be short of work.
    team = max(_ceil_div(turns, held + stashed), device.compute_units // grouping.groups)
    slots = device.compute_units * style.resident
    team = max(team, min(slots // max(1, min(grouping.groups, slots // team)), _ceil_div(turns, 4))) if team > 1 else 1
    team = min(team, largest_team, turns)
    steps = _ceil_div(turns, team)
    rounds = _ceil_div(steps, held)
    held = _ceil_div(steps, rounds)
    return Tiling(grouping, style.threads, team, held, min(stashed, (rounds - 1) * held), style.resident, style.hints)
