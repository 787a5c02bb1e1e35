"""Which style suits which class of shape. The figures come from sweeps on an H100."""

import itertools
import math
from collections.abc import Iterator

from mdriver.kernels.lrn.tiling import Style
from mdriver.ops.lrn import Lrn

_KIB, _SECTOR = 1024, 32


def styles(problem: Lrn) -> Iterator[Style]:
    """The first that can take the shape is the default. A search tries them all."""
    staged, in_place = (_across if problem.cross else _within)(problem)
    line_bytes = problem.columns.length * problem.dtype.size
    # Straight from memory, lines that are not whole sectors would be written in pieces.
    stages = line_bytes % _SECTOR > 0 if problem.cross else problem.columns.length % 4 > 0 or not problem.backward
    yield from (staged, in_place) if stages else (in_place, staged)
    for columns, run in itertools.product((1, 2, 4), (32, 64)):
        yield Style(columns=columns, run=run, ahead=16 // columns, occupancy=512)
    for columns, run in itertools.product((2, 4), (8, 16)):
        yield Style(columns=columns, run=run, ahead=2, occupancy=512, stage_bytes=48 * _KIB)


def _across(problem: Lrn) -> tuple[Style, Style]:
    staged = Style(columns=2, run=8, ahead=2, occupancy=1024, threads=256, stage_bytes=48 * _KIB)
    columns = 1 if problem.backward else 2
    return staged, Style(columns=columns, run=32, ahead=32 // problem.dtype.size, occupancy=1024)


def _within(problem: Lrn) -> tuple[Style, Style]:
    """In 16 bits arithmetic is the limit, so strips are wider and longer: their halos are computed twice."""
    columns, run = (2, 8) if problem.dtype.size == 4 else (4, 16)
    staged = Style(columns=columns, run=run, ahead=2, occupancy=512, stage_bytes=24 * _KIB)
    return staged, Style(columns=math.gcd(problem.columns.length, 4), run=32, ahead=4, occupancy=512)
