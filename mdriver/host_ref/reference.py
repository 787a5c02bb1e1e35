"""The contract between an op's reference and the harness. Tensors are seen only through windows of bounded size."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from mdriver.host_ref.data import Array, Distribution
from mdriver.host_ref.workers import Workers

WINDOW_ELEMENTS = 1 << 17  # small enough that a few float64 copies stay in cache, large enough to hide Python
SCRATCH_BYTES = 24 * 8 * WINDOW_ELEMENTS  # the most that one worker holds at a time
ULP = 2.0**-24


@dataclass(frozen=True)
class Window:
    """`shape[0]` runs of adjacent elements, `pitch` apart in memory."""

    start: int
    shape: tuple[int, ...]
    pitch: int = 0

    @property
    def run(self) -> int:
        return math.prod(self.shape[1:])

    def offset_of(self, position: int) -> int:
        """From a position in the window, counted in C order, to one in the tensor."""
        return self.start + position // self.run * self.pitch + position % self.run


class Memory(Protocol):
    def read(self, name: str, window: Window) -> Array: ...

    def write(self, name: str, window: Window, values: Array) -> None: ...


# Takes an output's name, a window, the exact values there, and how far fp32 arithmetic may honestly stray from them.
# The rounding to the output's type is not part of that.
Expect = Callable[[str, Window, Array, Array], None]


class Reference(Protocol):
    rms_limit: float

    @property
    def ill_conditioned(self) -> str | None:
        """Why honest results of this problem can exceed the RMS limit, if they can."""

    def distributions(self) -> Mapping[str, Distribution]:
        """For every input."""

    def prepare(self, memory: Memory, workers: Workers, chain: int) -> None:
        """Adjusts inputs that depend on others. Skipped when nothing is verified or dumped."""

    def compute(self, memory: Memory, workers: Workers, chain: int, expect: Expect) -> None:
        """Calls `expect` once for every element of every output, from any thread."""


def rounding_unit(chain: int, drift: float) -> float:
    """The error allowed for each unit of a result's scale, after `chain` additions in a row (docs/verification.md)."""
    return ULP * (8 + 4 * math.sqrt(chain) + drift * chain)
