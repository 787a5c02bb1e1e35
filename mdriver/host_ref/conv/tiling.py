"""Cuts a pass into tiles whose arrays are bounded whatever its size, and picks those that a sampled check computes."""

import itertools
import math
import random
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from mdriver.base.integers import ceil_div
from mdriver.core.tensor import Tensor
from mdriver.host_ref.conv.forms import GROUPS, IMAGES, INPUTS, OUTPUTS, Form, Members, Tile
from mdriver.host_ref.lib.products import FOLD, sampled_blocks
from mdriver.host_ref.lib.reference import WINDOW_ELEMENTS
from mdriver.host_ref.lib.sample import Sample

_LARGEST_MATRIX, _LARGEST_BOX = 8 * WINDOW_ELEMENTS, 2 * WINDOW_ELEMENTS
_WAIT_SECONDS = 1e-3  # for a tile's transfers and Python, which threads cannot overlap
_PROBED = {IMAGES: 1, GROUPS: 8, OUTPUTS: 8, INPUTS: 8}  # the most in a block that a probe checks


class Tiling:
    def __init__(self, form: Form, to_fold: bool = False, scale: int = 1) -> None:
        """Halves whichever range costs the least time for the room that it gains, until everything fits."""
        self._form, self.sizes, self._scale = form, form.lengths, scale
        while excess := self._excess(self.sizes):
            time_ns = self._time_ns(self.sizes)
            gains = ((excess - self._excess(sizes), sizes) for sizes in self._halvings(range(len(self.sizes))))
            self.sizes = min(((self._time_ns(sizes) - time_ns) / gain, sizes) for gain, sizes in gains if gain > 0)[1]
        while to_fold and self._count(self.sizes, form.folded) < FOLD and (halved := self._halvings(form.folded)):
            self.sizes = min(halved, key=self._time_ns)

    @property
    def seconds(self) -> float:
        """Of the full check, roughly, on one core."""
        return self._time_ns(self.sizes) / 1e9 + _WAIT_SECONDS * self._count(self.sizes, range(len(self.sizes)))

    def _halvings(self, places: Sequence[int]) -> list[tuple[int, ...]]:
        sizes = self.sizes
        # A tile's channels must be adjacent, so groups are parted before any of them is cut.
        places = [GROUPS if at in (OUTPUTS, INPUTS) and sizes[GROUPS] > 1 else at for at in places if sizes[at] > 1]
        return [(*sizes[:at], ceil_div(sizes[at], 2), *sizes[at + 1 :]) for at in places]

    def _count(self, sizes: Sequence[int], places: Sequence[int]) -> int:
        return math.prod(ceil_div(self._form.lengths[at], sizes[at]) for at in places)

    def _time_ns(self, sizes: Sequence[int]) -> float:
        tiles = math.prod(length / size for length, size in zip(self._form.lengths, sizes, strict=True))
        return tiles * self._form.time_ns(Tile.of([range(size) for size in sizes]))

    def _excess(self, sizes: Sequence[int]) -> float:
        tile, form = Tile.of([range(size) for size in sizes]), self._form
        boxes = [form.result_box(tile), *(box for _, box in form.operand_boxes(tile))]
        shares = [math.prod(form.unfolded(tile)) / _LARGEST_MATRIX, *(math.prod(b.shape) / _LARGEST_BOX for b in boxes)]
        return sum(math.log2(share / self._scale) for share in shares if share > self._scale)

    def _pieces(self, at: int) -> list[range]:
        length, size = self._form.lengths[at], self.sizes[at]
        return [range(start, min(start + size, length)) for start in range(0, length, size)]

    def blocks(self) -> list[Tile]:
        """They divide the result among them, and have the summed ranges whole."""
        form = self._form
        pieces = ([range(length)] if at in form.summed else self._pieces(at) for at, length in enumerate(form.lengths))
        return [Tile.of(ranges) for ranges in itertools.product(*pieces)]

    def terms_of(self, blocks: Members) -> Iterator[Members]:
        summed = self._form.summed
        for pieces in itertools.product(*map(self._pieces, summed)):
            cut = dict(zip(summed, pieces, strict=True))
            yield [(sign, Tile.of([cut.get(at, whole) for at, whole in enumerate(b.ranges)])) for sign, b in blocks]

    def samples(self, result: Tensor, seed: int) -> list[Tile]:
        return sampled_blocks(self.blocks(), self._form.result_box, result, seed)

    def probed(self, sample: Sample) -> list[Tile]:
        """A few channels of a few blocks: at the start of the first, and at the end of the last."""

        def cropped(block: Tile, from_the_end: bool) -> Tile:
            whole = (*self._form.summed, *([OUTPUTS, INPUTS] if len(block.groups) > 1 else []))
            most = (len(along) if at in whole else _PROBED.get(at, len(along)) for at, along in enumerate(block.ranges))
            return Tile.of([r[-n:] if from_the_end else r[:n] for r, n in zip(block.ranges, most, strict=True)])

        *others, last = sample.of(self.blocks())
        return list(dict.fromkeys([*(cropped(block, False) for block in others or [last]), cropped(last, True)]))

    def folds(self, seed: int) -> list[Members]:
        """All the blocks, in groups that are alike and with random signs."""
        kinds: dict[Hashable, list[tuple[int, Tile]]] = defaultdict(list)
        signs = random.Random(seed)
        for block in self.blocks():
            kinds[self._form.kin(block)].append((signs.choice((-1, 1)), block))
        return [alike[first : first + FOLD] for alike in kinds.values() for first in range(0, len(alike), FOLD)]
