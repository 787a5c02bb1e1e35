"""The contract between an op's reference and the harness. Tensors are seen only through windows of bounded size."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from mdriver.core.plan import Chains, Magnification
from mdriver.host_ref.lib.data import Array, Distribution
from mdriver.host_ref.lib.workers import Workers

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


def pieces(count: int) -> Iterator[Window]:
    """Of so many elements, for work that makes no float64 copies."""
    step = 8 * WINDOW_ELEMENTS
    return (Window(start, (1, min(step, count - start))) for start in range(0, count, step))


@dataclass(frozen=True)
class Box:
    """A range along each logical axis, whatever the layout."""

    ranges: tuple[range, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.ranges))


Place = Window | Box


class Memory(Protocol):
    def read(self, name: str, window: Window) -> Array: ...

    def write(self, name: str, window: Window, values: Array) -> None: ...


# Takes an output's name, a place, the exact values there, and how far fp32 arithmetic may honestly stray from them.
# The rounding to the output's type is not part of that.
Expect = Callable[[str, Place, Array, Array], None]
# Takes an output's name, the first of several boxes, the signed sum of the values stored in them, that of the exact
# values, and how far the two may differ.
ExpectSum = Callable[[str, Box, Array, Array, Array], None]


class Share(NamedTuple):
    """Of an output's elements that are not zero, where that is a matter of chance."""

    name: str
    found: float
    expected: float
    bound: float


class Reference(ABC):
    """Where a method takes one `chain`, that is the longest of any output, unless it says otherwise."""

    rms_limit: float
    sampled = False
    exact = False  # its data leaves nothing to round but the result
    selects = False  # its results are copies of inputs, so they must be equal to them
    non_finite = False  # it may expect NaN and infinities, which must then be there
    notes: Sequence[str] = ()  # for the user, once all is computed
    operands: Sequence[str] = ()  # inputs of the outputs' shape, whose values at a wrong element are reported

    def rms_limit_of(self, output: str) -> float:
        return self.rms_limit

    def ill_conditioned(self, chain: int) -> str | None:
        """Why honest results of an output with this chain can exceed its RMS limit, if they can."""
        return None

    @abstractmethod
    def distributions(self) -> Mapping[str, Distribution]:
        """For every input."""

    def prepare(self, memory: Memory, workers: Workers, chain: int) -> None:  # noqa: B027 (most need none)
        """Adjusts inputs that depend on others. Skipped when nothing is verified or dumped."""

    @abstractmethod
    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        """Calls `expect`, from any thread, once for every element of every output; if `sampled`, for some."""

    def compute_checksum(self, memory: Memory, workers: Workers, chains: Chains, expect: ExpectSum) -> None:
        """Only if `sampled`: every element is part of one sum."""
        raise NotImplementedError

    def shares(self) -> Sequence[Share]:
        """After `compute`."""
        return ()

    def magnified(self, by: Magnification) -> "Reference":
        """The one for a plan that declares this."""
        raise NotImplementedError

    def on_integers(self, chain: int) -> "Reference | None":
        """One for a second call, where sums are so long that a lost term could hide in their rounding."""
        return None


def rounding_unit(chain: int, drift: float) -> float:
    """The error allowed for each unit of a result's scale, after `chain` additions in a row (docs/verification.md)."""
    return ULP * (8 + 4 * math.sqrt(chain) + drift * chain)
