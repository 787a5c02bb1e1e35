"""Cuts a product into blocks whose arrays are bounded whatever its size, and picks those of a sampled check."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mdriver.base.integers import ceil_div
from mdriver.host_ref.lib.boxes import reading_ns
from mdriver.host_ref.lib.products import FOLD, sampled_blocks
from mdriver.host_ref.lib.reference import WINDOW_ELEMENTS, Box
from mdriver.host_ref.lib.sample import Sample
from mdriver.ops.gemm import Gemm

_LARGEST_OPERAND, _LARGEST_RESULT = 4 * WINDOW_ELEMENTS, 2 * WINDOW_ELEMENTS
_PRODUCT_NS, _SUM_NS = 0.06, 1.5  # a multiplication in BLAS; adding an element to its total
_PROBED = 64  # rows and columns of a block that a probe checks

Signed = Sequence[tuple[int, range]]  # the first is the longest


class Sizes(NamedTuple):
    batches: int
    rows: int
    columns: int
    terms: int

    @property
    def of_a(self) -> tuple[int, ...]:
        return self.batches, self.rows, self.terms

    @property
    def of_b(self) -> tuple[int, ...]:
        return self.batches, self.terms, self.columns

    @property
    def excess(self) -> float:
        shares = math.prod(self.of_a) / _LARGEST_OPERAND, math.prod(self.of_b) / _LARGEST_OPERAND
        return sum(math.log2(share) for share in (*shares, math.prod(self[:3]) / _LARGEST_RESULT) if share > 1)

    def halved(self, axis: str) -> "Sizes":
        return self._replace(**{axis: ceil_div(getattr(self, axis), 2)})


class Fold(NamedTuple):
    """The signed sum of some blocks of c. It is the product of such a sum of a's rows and one of b's columns."""

    batches: range
    rows: Signed
    columns: Signed

    @classmethod
    def of(cls, block: Box) -> "Fold":
        batches, rows, columns = block.ranges
        return cls(batches, [(1, rows)], [(1, columns)])

    def of_a(self, terms: range) -> list[tuple[int, Box]]:
        return [(sign, Box((self.batches, rows, terms))) for sign, rows in self.rows]

    def of_b(self, terms: range) -> list[tuple[int, Box]]:
        return [(sign, Box((self.batches, terms, columns))) for sign, columns in self.columns]

    def of_c(self) -> list[tuple[int, Box]]:
        pairs = itertools.product(self.rows, self.columns)
        return [(first * second, Box((self.batches, rows, columns))) for (first, rows), (second, columns) in pairs]


class Tiling:
    def __init__(self, problem: Gemm, to_fold: bool = False) -> None:
        """Halves whichever length costs the least time for the room that it gains, until everything fits."""
        self._problem = problem
        self._lengths = sizes = Sizes(problem.batches, problem.m, problem.n, problem.k)
        while sizes.excess:
            gains = ((sizes.excess - smaller.excess, smaller) for smaller in map(sizes.halved, Sizes._fields))
            before = self._time_ns(sizes)
            sizes = min(((self._time_ns(smaller) - before) / gain, smaller) for gain, smaller in gains if gain > 0)[1]
        while to_fold and math.prod(self._counts(sizes)[1:3]) < FOLD and sizes.rows * sizes.columns > 1:
            sizes = sizes.halved("rows" if sizes.rows > sizes.columns else "columns")
        self._sizes = sizes

    @property
    def seconds(self) -> float:
        """Of the reference's part in the full check, roughly, on one core."""
        return self._products_ns(self._sizes) / 1e9

    @property
    def blocks_in_a_matrix(self) -> int:
        return math.prod(self._counts(self._sizes)[1:3])

    def _counts(self, sizes: Sizes) -> list[int]:
        return list(map(ceil_div, self._lengths, sizes))

    def _time_ns(self, sizes: Sizes) -> float:
        """With reading c, which in a narrow block of a wide matrix is a transfer for each row."""
        blocks = math.prod(self._lengths[:3]) / math.prod(sizes[:3])
        return self._products_ns(sizes) + blocks * reading_ns(self._problem.c, sizes[:3])

    def _products_ns(self, sizes: Sizes) -> float:
        reading = reading_ns(self._problem.a, sizes.of_a) + reading_ns(self._problem.b, sizes.of_b)
        each = reading + math.prod(sizes[:3]) * (_SUM_NS + _PRODUCT_NS * sizes.terms)
        return each * math.prod(self._lengths) / math.prod(sizes)

    def _pieces(self, axis: str) -> list[range]:
        length, size = getattr(self._lengths, axis), getattr(self._sizes, axis)
        return [range(start, min(start + size, length)) for start in range(0, length, size)]

    def terms(self) -> list[range]:
        return self._pieces("terms")

    def blocks(self) -> list[Box]:
        """They divide c among them."""
        return list(map(Box, itertools.product(*map(self._pieces, Sizes._fields[:3]))))

    def samples(self, seed: int) -> list[Box]:
        return sampled_blocks(self.blocks(), lambda block: block, self._problem.c, seed)

    def probed(self, sample: Sample) -> list[Box]:
        """A corner of a few blocks: the first of the first, and the last of the last."""
        *others, last = sample.of(self.blocks())
        corners = [Box(tuple(along[:_PROBED] for along in block.ranges)) for block in others or [last]]
        return list(dict.fromkeys([*corners, Box(tuple(along[-_PROBED:] for along in last.ranges))]))

    def folds(self, seed: int) -> Iterator[Fold]:
        """Every block is in one. Folds that are about square read the least of a and b."""
        signs, (rows, columns) = random.Random(seed), map(self._pieces, ("rows", "columns"))
        across = min(len(columns), FOLD // min(len(rows), math.isqrt(FOLD)))

        def groups(pieces: list[range], size: int) -> list[Signed]:
            signed = [(signs.choice((-1, 1)), piece) for piece in pieces]
            return [signed[first : first + size] for first in range(0, len(signed), size)]

        every = itertools.product(self._pieces("batches"), groups(rows, FOLD // across), groups(columns, across))
        return itertools.starmap(Fold, every)
