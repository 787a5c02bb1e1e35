"""The solver for dense tensors whose channels do not come in packs."""

import itertools
import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mdriver.base.integers import ceil_div, round_up
from mdriver.core.plan import Plan, distinct
from mdriver.core.solver import Solver
from mdriver.kernels.pool.geometry import CHUNK_BYTES, Geometry, listed
from mdriver.kernels.pool.patches import Patch, patches
from mdriver.ops.pool import Pool
from mdriver.runtime.device import DeviceInfo

_MOST_BYTES = 44 << 10
_RUN_BYTES = 4 * CHUNK_BYTES  # what a run takes beyond its elements


@dataclass(frozen=True)
class Tile:
    patch: Patch
    lengths: tuple[int, ...]  # in patches
    threads: int

    @cached_property
    def counts(self) -> list[int]:
        return [ceil_div(reach.patches, length) for reach, length in zip(self.patch.reaches, self.lengths, strict=True)]

    @cached_property
    def shared_bytes(self) -> int:
        """An upper bound on what stage.h takes."""
        geometry, problem = self.patch.geometry, self.patch.geometry.problem
        cut = max((axis for axis, count in enumerate(self.counts) if count > 1), default=0)
        pairs = list(zip(self.patch.reaches, self.lengths, strict=True))

        def stage(needed: list[int], whole: tuple[int, ...], size: int) -> int:
            extents = [min(n, w) if count > 1 else w for n, w, count in zip(needed, whole, self.counts, strict=True)]
            run = math.prod(extents[cut:]) * geometry.channels * size
            return math.prod(extents[:cut]) * (run + _RUN_BYTES + 2 * CHUNK_BYTES * cut)

        sources = [reach.extent(length) for reach, length in pairs], geometry.sources
        targets = [reach.patch * length for reach, length in pairs], geometry.targets
        masks = stage(*(sources if problem.backward else targets), geometry.mask_type.size) if problem.positions else 0
        return stage(*sources, problem.dtype.size) + stage(*targets, problem.dtype.size) + masks

    def cost(self, device: DeviceInfo) -> float:
        """In instructions of one thread, of which a GPU does about ten while it moves a byte."""
        items = math.prod(self.lengths) * self.patch.geometry.channels
        slots = (round_up(items, device.wave) + round_up(items, self.threads)) / 2
        each = 10 * self.shared_bytes + slots * self.patch.instructions + 100 * self.threads
        return (math.prod(self.counts) + 2 * device.compute_units) * each


def _tiles(patch: Patch, threads: int, most_bytes: int) -> Iterator[Tile]:
    """Whole along the last axes, and cut along one; ahead of that, a few patches thick where windows overlap."""
    counts = [reach.patches for reach in patch.reaches]
    for cut in range(4):
        thick = [(1, 2, 3, 4, 6, 8) if reach.longest > 1 else (1,) for reach in patch.reaches[:cut]]
        found = False
        for ahead in itertools.product(*thick):
            if any(length > count for length, count in zip(ahead, counts, strict=False)):
                continue

            def tile(length: int, ahead: tuple[int, ...] = ahead, cut: int = cut) -> Tile:
                return Tile(patch, (*ahead, length, *counts[cut + 1 :]), threads)

            longest = bisect_right(
                range(1, min(counts[cut], most_bytes) + 1), most_bytes, key=lambda n: tile(n).shared_bytes
            )
            per_length = math.prod(ahead) * math.prod(counts[cut + 1 :]) * patch.geometry.channels
            full_iters = (iters * threads // per_length for iters in range(1, longest * per_length // threads + 1))
            for length in {longest, *list(full_iters)[-4:]} - {0}:
                found = True
                yield tile(ceil_div(counts[cut], ceil_div(counts[cut], length)))
        if found and cut != 1:
            return


class Style(NamedTuple):
    results: int  # of a patch, at most
    widest: int  # windows across it
    threads: int
    kib: int


_NARROW = Style(results=16, widest=1, threads=128, kib=16)
_SQUARE = Style(results=16, widest=2, threads=256, kib=24)
_LARGE = Style(results=56, widest=16, threads=64, kib=16)
_SEARCHED = (
    _NARROW,
    _SQUARE,
    _LARGE,
    Style(results=16, widest=2, threads=128, kib=12),
    Style(results=16, widest=2, threads=128, kib=24),
    Style(results=32, widest=4, threads=128, kib=24),
)


def _usual_style(problem: Pool) -> Style:
    """Narrow patches meet the fewest bank conflicts. Large ones share more comparisons, which positions make dear."""
    if problem.backward:
        return _SQUARE
    return _LARGE if problem.positions and len(problem.axes) == 2 and problem.overlap >= 9 else _NARROW


def _best(geometry: Geometry, device: DeviceInfo, style: Style) -> Tile | None:
    widest = style.widest * max(1, geometry.axes[3].stride * geometry.problem.backward)
    fitting = [patch for patch in patches(geometry, 1, style.results) if patch.lengths[3] <= widest]
    fitting.sort(key=lambda patch: patch.count * patch.instructions)
    for most_bytes in (style.kib << 10, _MOST_BYTES):
        tiles = (tile for patch in (*fitting[:4], *fitting[-1:]) for tile in _tiles(patch, style.threads, most_bytes))
        if best := min(tiles, key=lambda tile: tile.cost(device), default=None):
            return best
    return None


class Staged(Solver[Pool]):
    name = "staged"

    def refusal(self, problem: Pool, device: DeviceInfo) -> str | None:
        geometry = Geometry.of(problem)
        if not geometry.dense:
            return "it needs dense tensors, all with channels first or all with channels last"
        if geometry.vector * problem.dtype.size >= 8:
            return "the channels come in packs, which need no staging"
        if geometry.axes[1].most_windows > 2:
            return "the windows overlap so much in depth that a tile would be mostly margin"
        return None if _best(geometry, device, _usual_style(problem)) else "a window does not fit in shared memory"

    def plan(self, problem: Pool, device: DeviceInfo) -> Plan:
        tile = _best(Geometry.of(problem), device, _usual_style(problem))
        assert tile
        return _plan(tile)

    def plans(self, problem: Pool, device: DeviceInfo) -> Sequence[Plan]:
        tiles = (_best(Geometry.of(problem), device, style) for style in (_usual_style(problem), *_SEARCHED))
        return distinct(_plan(tile) for tile in tiles if tile)


def _plan(tile: Tile) -> Plan:
    patch, geometry = tile.patch, tile.patch.geometry
    constants = {"THREADS": tile.threads, "TILE": listed(tile.lengths), **patch.constants}
    code = geometry.kernel("staged.hip", "pool_staged", **constants)
    variant = {"patch": str(patch), "tile": "x".join(map(str, tile.lengths)), "threads": tile.threads}
    return Plan(geometry.launches(code, math.prod(tile.counts), tile.threads), chain=patch.chain, variant=variant)
