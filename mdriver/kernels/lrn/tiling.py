"""How slabs are mapped to threads and blocks. strip.h says what the numbers mean."""

import math
from dataclasses import dataclass

from mdriver.base.integers import ceil_div
from mdriver.ops.lrn import Lrn
from mdriver.runtime.device import DeviceInfo

WIDEST = 16  # bytes in one access
_MOST_THREADS = 512


@dataclass(frozen=True, kw_only=True)
class Style:
    """What to aim for, whatever the shape."""

    columns: int
    run: int
    ahead: int
    occupancy: int  # threads that must fit a compute unit, which limits their registers
    threads: int = 128
    stage_bytes: int = 0  # of a block's shared memory; 0 stages nothing


@dataclass(frozen=True, kw_only=True)
class Tiling:
    columns: int
    access: int
    run: int
    ahead: int
    owners: int
    halo: int
    threads: int
    resident: int
    segments: int
    stage_vectors: int

    def segment_count(self, problem: Lrn) -> int:
        return problem.slabs * ceil_div(problem.lines.length, self.run)

    def blocks(self, problem: Lrn, wave: int) -> int:
        if self.segments:
            return ceil_div(self.segment_count(problem), self.segments)
        strips = self.segment_count(problem) * ceil_div(problem.columns.length, self.columns)
        return ceil_div(strips, self.threads // wave * self.owners)

    def shared_bytes(self, problem: Lrn) -> int:
        return len(problem.tensors) * self.stage_vectors * WIDEST


def tile(problem: Lrn, style: Style, device: DeviceInfo) -> Tiling | None:
    """None if the style cannot take this shape."""
    height, width = problem.lines.length, problem.columns.length
    columns = min(style.columns, width)
    access = math.gcd(width, columns, WIDEST // problem.dtype.size)
    run = ceil_div(height, ceil_div(height, style.run))
    line_strips = ceil_div(width, columns)
    owners, halo = _lanes(problem, columns, device.wave)
    if owners < device.wave // 4:
        return None
    threads, segments, vectors = style.threads, 0, 0
    if style.stage_bytes:
        segments = _segments(problem, style, run, line_strips, owners, device.wave)
        if not segments:
            return None
        threads, vectors = ceil_div(segments * line_strips, owners) * device.wave, _vectors(problem, run, segments)
    resident = max(1, style.occupancy // threads)
    return Tiling(
        columns=columns,
        access=access,
        run=run,
        ahead=min(style.ahead, run),
        owners=owners,
        halo=halo,
        threads=threads,
        resident=resident,
        segments=segments,
        stage_vectors=vectors,
    )


def _reach(problem: Lrn, before: int, after: int) -> tuple[int, int]:
    return (before + after,) * 2 if problem.backward else (before, after)


def _lanes(problem: Lrn, columns: int, wave: int) -> tuple[int, int]:
    """A wave's own strips and its halo. Whole lines need none, but may leave more lanes idle."""
    halo = ceil_div(max(_reach(problem, *problem.columns[1:])), columns)
    in_whole_lines = wave - wave % ceil_div(problem.columns.length, columns)
    return (in_whole_lines, 0) if in_whole_lines >= wave - 2 * halo else (wave - 2 * halo, halo)


def _vectors(problem: Lrn, run: int, segments: int) -> int:
    """The vectors of a stage, with room for a ragged one at either end."""
    height = problem.lines.length
    slabs, rest = divmod(segments, ceil_div(height, run))
    lines = segments * run + sum(_reach(problem, *problem.lines[1:])) if rest else slabs * height
    return lines * problem.columns.length * problem.dtype.size // WIDEST + 2


def _segments(problem: Lrn, style: Style, run: int, line_strips: int, owners: int, wave: int) -> int:
    """Segments for a block: the number that leaves the fewest lanes idle and reads the fewest lines twice."""

    def merit(segments: int) -> float:
        waves = ceil_div(segments * line_strips, owners)
        cells = segments * problem.lines.length / ceil_div(problem.lines.length, run) * problem.columns.length
        staged = _vectors(problem, run, segments) * WIDEST / problem.dtype.size
        return segments / waves * math.sqrt(cells / staged) * math.pow(min(1, waves * wave / style.threads), 0.1)

    most = max(2 * style.threads // wave * owners // line_strips, _MOST_THREADS // wave * owners >= line_strips)
    room = style.stage_bytes // WIDEST // len(problem.tensors)
    return max((n for n in range(1, most + 1) if _vectors(problem, run, n) <= room), key=merit, default=0)
