"""Where slots lie in shared memory, and how many lanes merge those of a result."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from mdriver.base.integers import ceil_div, round_up
from mdriver.kernels.lib.axes import VECTOR_BYTES, Strided
from mdriver.kernels.reduce.tiling import Tiling, count, offset

_BANKS, _BANK_BYTES = 32, 4


@dataclass(frozen=True)
class Slots:
    tiling: Tiling
    size: int  # of one, in bytes
    lanes: int
    padding: int  # slots after each slice, which is one index of the cut axis

    @cached_property
    def _lengths(self) -> list[int]:
        *outer, last = (axis.length for axis in self.tiling.cut.inside)
        return [*outer, ceil_div(last, self.tiling.cut.vector) if self.tiling.cut.along_vectors else last]

    @property
    def slice(self) -> int:
        return count(Strided(length, 0) for length in self._lengths[1:])

    @property
    def layer_pitch(self) -> int:
        cut = self.tiling.cut
        whole = max(self.tiling.cut.vector, VECTOR_BYTES // self.size) if not cut.along_vectors else 1
        return round_up(self._lengths[0] * (self.slice + self.padding), whole)

    def axes(self, reduced: bool) -> list[Strided]:
        """The axes of a result's members in one layer, or else those of the results."""
        found, stride = [], 1
        for axis, length in reversed(list(enumerate(self._lengths))):
            if self.tiling.cut.inside[axis].reduced == reduced:
                found.append(Strided(length, stride + self.padding * (axis == 0)))
            stride *= length
        return found

    @property
    def members(self) -> list[Strided]:
        return [*self.axes(reduced=True), Strided(self.tiling.layers, self.layer_pitch)]

    @property
    def steps(self) -> int:
        return ceil_div(count(self.members), self.lanes)

    def cost(self, threads: int) -> float:
        """Cycles of shared memory and of shuffles for a block, with those for which it waits on its slowest thread."""
        results, members, lanes = self.axes(reduced=False), self.members, self.lanes
        active = range(min(_BANKS, count(results) * lanes))
        words = {(offset(results, t // lanes) + offset(members, t % lanes)) * self.size // _BANK_BYTES for t in active}
        conflicts = max(Counter(word % _BANKS for word in words).values())
        shuffles, workers = lanes.bit_length() - 1, count(results) * lanes
        busy = ceil_div(workers, _BANKS) * (self.steps * conflicts + 2 * shuffles + 4)
        return busy + ceil_div(workers, threads) * (self.steps + 4 * shuffles) + bool(self.padding)


def best_slots(tiling: Tiling, size: int, threads: int, wave: int) -> Slots:
    unpadded = Slots(tiling, size, lanes=1, padding=0)
    lanes = [1 << shift for shift in range(wave.bit_length()) if 1 << shift <= count(unpadded.members)]
    # Padding must fall between vectors, and keep them aligned.
    unit, of_vector = (1, 1) if tiling.cut.along_vectors else (VECTOR_BYTES // size, tiling.cut.vector)
    paddings = [
        unit * n for n in (0, 1, 2, 4) if not n or (unpadded.slice % of_vector == 0 and 4 * unit * n <= unpadded.slice)
    ]
    choices = (Slots(tiling, size, lanes=n, padding=padding) for n in lanes for padding in paddings)
    return min(choices, key=lambda slots: slots.cost(threads))
