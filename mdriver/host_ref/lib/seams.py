"""Where kernels lose terms, and data in which the terms there decide the result."""

import dataclasses
import random
from collections.abc import Iterator, Sequence
from typing import TypeVar

from mdriver.base.integers import ceil_div
from mdriver.core.tensor import DType
from mdriver.host_ref.lib.data import MOST_MARKED, Distribution, Marks, SumLayout

_TILES = (256, 64, 1024, 32, 128, 512, 8, 16, 2048, 4096, 4, 8192, 16384, 32768, 65536)  # the likeliest first
_LONG = 4096  # terms, among which a few random ones would hardly find anything
MOST_CALLS = 4  # where there are too few sums to take all the seams at once
SPARSE = 16  # terms of a sum

Place = TypeVar("Place")


def seams(length: int, run: int = 1) -> list[int]:
    """Positions in a sum: its ends, and both sides of where its first tile ends and its last begins.

    Its terms lie in runs that are adjacent in memory, which count as tiles too.
    """
    edges = (edge for tile in (run, *_TILES) for edge in (tile, (length - 1) // tile * tile))
    positions = (length - 1, 0, *(position for edge in edges for position in (edge, edge - 1)))
    return list(dict.fromkeys(position for position in positions if 0 <= position < length))


def in_calls(places: Sequence[Place], most_calls: int = MOST_CALLS) -> list[Sequence[Place]]:
    """So few for each call that a lost one shows in a sum of all."""
    return [places[first:][:SPARSE] for first in range(0, len(places), SPARSE)[:most_calls]]


def terms_told_apart(dtype: DType) -> int:
    """Of so many alike terms in a sum, a lost one shows in this type under any allowance."""
    return 4 if dtype.size <= 2 else 32


def marked(
    background: Distribution, layout: SumLayout, values: Distribution, each: int, pivoted: bool = False
) -> Iterator[Distribution]:
    """For each call, the background with `each` marked terms in every sum. Sums to spare take other positions.

    A `pivoted` sum may be taken about its first term or a few others, and cancels if those are marked.
    """
    likeliest = seams(layout.length, layout.inner)
    at_random = 0 if pivoted and layout.length > _LONG else min(layout.length, MOST_MARKED)
    others = random.Random(0).sample(range(layout.length), at_random)
    positions = tuple(at for at in dict.fromkeys([*likeliest, *others]) if at or not pivoted)[:MOST_MARKED]
    for call in range(min(MOST_CALLS, ceil_div(len(likeliest), each * layout.count))):
        skipped = call * each * layout.count
        marks = Marks(layout, values, positions[skipped:] + positions[:skipped], min(each, len(positions)))
        yield dataclasses.replace(background, marks=marks)
