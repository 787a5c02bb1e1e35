"""The contract between an op's reference and the harness. Tensors are seen only through windows of bounded size."""

import copy
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.core.allowance import Allowance, Allowances
from mdriver.core.conditions import Conditions, Coverage
from mdriver.core.plan import NOT_DECLARED, Chains, Magnification, Narrowing
from mdriver.core.probe import Probe
from mdriver.core.problem import Problem
from mdriver.core.tensor import Role, Tensor
from mdriver.host_ref.lib.bounds import ROUNDING_DRIFT, WORST_DRIFT, Arithmetic, sorted_scale, sum_scale
from mdriver.host_ref.lib.data import Array, Distribution, finite_part
from mdriver.host_ref.lib.hazards import Hazards
from mdriver.host_ref.lib.probe_data import USUAL, ProbeData
from mdriver.host_ref.lib.sample import IN_FULL, Sample
from mdriver.host_ref.lib.workers import Workers

WINDOW_ELEMENTS = 1 << 17  # small enough that a few float64 copies stay in cache, large enough to hide Python
_WINDOWS_PER_THREAD = 4


def window_scale(threads: int) -> int:
    """Each NumPy call hands the GIL on. With many threads that costs more than a window that outgrows the cache."""
    return 1 if threads <= 4 else 2 if threads <= 8 else 4


def scratch_bytes(threads: int) -> int:
    """The most that so many workers hold at a time."""
    return threads * 24 * 8 * WINDOW_ELEMENTS * window_scale(threads)


def window_elements(count: int, workers: Workers, sample: Sample) -> int:
    """For a tensor of `count` elements. A sample's windows have one size, so that it does not depend on the threads."""
    to_go_round = count // (_WINDOWS_PER_THREAD * workers.count * WINDOW_ELEMENTS)
    return WINDOW_ELEMENTS * (1 if sample.partial else max(1, min(window_scale(workers.count), to_go_round)))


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

    @classmethod
    def whole(cls, shape: Sequence[int]) -> "Box":
        return cls(tuple(map(range, shape)))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.ranges))

    def with_range(self, axis: int, along: range) -> "Box":
        return Box((*self.ranges[:axis], along, *self.ranges[axis + 1 :]))

    def moved(self, axis: int, by: int) -> "Box":
        return self.with_range(axis, range(self.ranges[axis].start + by, self.ranges[axis].stop + by))


Place = Window | Box


class Memory(Protocol):
    def read(self, name: str, window: Window) -> Array: ...

    def write(self, name: str, window: Window, values: Array) -> None: ...


# Takes an output's name, a place, the exact values there, and how far fp32 arithmetic may honestly stray from them.
# The rounding to the output's type is not part of that. An error of `bounds.ANY` admits any result.
Expect = Callable[[str, Place, Array, Array], None]
# Takes an output's name, the first of several boxes, the signed sum of the values stored in them, that of the exact
# values, and how far the two may differ.
ExpectSum = Callable[[str, Box, Array, Array, Array], None]


class Share(NamedTuple):
    """A statistic of an output that is a matter of chance."""

    name: str
    what: str
    found: float
    expected: float
    bound: float


R = TypeVar("R", bound="Reference")


class Reference(ABC):
    """It is made for the first check. `for_plan`, `on` and `allowing` give copies for a plan, a probe and a bound."""

    rms_limit: float
    rms_share = 1 / 8  # of the arithmetic's bound: what its RMS figure may reach, once that exceeds the limit
    selects = False  # its results are copies of inputs, so they must be equal to them
    regroups = False  # honest kernels group its formula in ways that turn an infinity into NaN
    zero_share = 0.0  # of the inputs beside a NaN or an infinity, where a kernel might skip a product with zero
    rounds_between_steps = False  # its bound admits roundings to the output's type, which favour neither side
    shows_last_digit = True  # its bound can be narrow enough to tell how results are rounded
    has_checksum = False
    notes: Sequence[str] = ()  # for the user, once all is computed
    operands: Sequence[str] = ()  # inputs of the outputs' shape, whose values at a wrong element are reported
    needed_outputs: Sequence[str] = ()  # without which it cannot judge the others
    scalar_flags: Sequence[str] = ()  # those that can take a value out of fp32's range

    def __init__(self, problem: Problem, conditions: Conditions) -> None:
        self.conditions, self._tensors = conditions, {tensor.name: tensor for tensor in problem.tensors}
        self._command, self.hazards = problem.command, Hazards()
        in_full = conditions.coverage is Coverage.FULL
        self._probes_sample = IN_FULL if in_full else Sample.for_probes(problem, conditions.seed)
        self.narrow = next((t.dtype for t in problem.tensors if t.dtype.size == 2 and not t.dtype.whole), None)
        self.chain = problem.terms  # the longest of any output
        self.magnification: Magnification | None = None
        self.narrowing = NOT_DECLARED
        self.probe: Probe | None = None
        self.data, self.sample = USUAL, IN_FULL
        self.allowed: Allowances = ()

    def for_plan(self: R, chain: int, magnification: Magnification | None, narrowing: Narrowing = NOT_DECLARED) -> R:
        twin = copy.copy(self)
        twin.chain, twin.magnification, twin.narrowing = chain, magnification, narrowing
        return twin

    def on(self: R, probe: Probe | None, data: ProbeData) -> R:
        twin = copy.copy(self)
        twin.probe, twin.data = probe, data
        twin.sample = self._probes_sample if probe and not data.complete else IN_FULL
        return twin

    def allowing(self: R, allowed: Allowances) -> R:
        twin = copy.copy(self)
        twin.allowed, twin.hazards = allowed, Hazards(self.hazards.dtype)
        return twin

    # The data.

    @abstractmethod
    def distributions(self) -> Mapping[str, Distribution]:
        """The usual ones, for every input."""

    @property
    def inputs(self) -> Mapping[str, Distribution]:
        """For this call. An input that is left out keeps its values."""
        return {**self.distributions(), **self.data.inputs}

    @property
    def loaded(self) -> frozenset[str]:
        """The inputs that come from files."""
        return frozenset() if self.probe else self.conditions.loaded

    @property
    def has_finite_inputs(self) -> bool:
        """Whether that is certain."""
        return not (self.probe or self.loaded)

    @property
    def may_meet_non_finite(self) -> bool:
        """Where kernels may treat such inputs differently, the bound must then say so."""
        return bool(self.data.planted or self.loaded)

    def largest(self, memory: Memory, name: str) -> float:
        """Of an input's finite magnitudes, or a bound on that."""
        if name not in self.loaded:
            values = self.inputs[name]
            return (values.rare or values).high * values.scale * max(values.ladder)
        parts = (memory.read(name, window).astype(float) for window in pieces(self._tensors[name].extent))
        return max(float(np.abs(finite_part(part)).max()) for part in parts)

    def check_loaded(self, memory: Memory, workers: Workers) -> None:  # noqa: B027 (most need none)
        """Refuses values that no kernel can take, before one is launched on them."""

    def complete(self, memory: Memory) -> None:  # noqa: B027 (most need none)
        """Writes what no distribution can give, and without which the inputs are not valid even for timing."""

    def prepare(self, memory: Memory, workers: Workers) -> None:  # noqa: B027 (most need none)
        """Adjusts inputs that depend on others. What it writes to a loaded one is dropped.

        Skipped when nothing is verified, dumped or loaded."""

    # The data of the probes, for a call each. A probe that gets none does not apply.

    def precision_data(self) -> Iterable[ProbeData]:
        return ()

    def range_data(self) -> Iterable[ProbeData]:
        return ()

    def offset_data(self) -> Iterable[ProbeData]:
        return ()

    def terms_data(self) -> Iterable[ProbeData]:
        return ()

    def fine_data(self) -> Iterable[ProbeData]:
        return ()

    def mask_data(self) -> Iterable[ProbeData]:
        return ()

    def non_finite_data(self) -> Iterable[ProbeData]:
        """Besides the calls that `non_finite_inputs` gives."""
        return ()

    def non_finite_inputs(self) -> Sequence[Tensor]:
        """Those that get NaN and infinities: first the first, and then the others together."""
        return [t for t in self._tensors.values() if t.role is Role.INPUT and t.needed and not t.dtype.whole]

    def _named(self, *names: str) -> list[Tensor]:
        """Those of them that this pass has."""
        return [self._tensors[name] for name in names if name in self._tensors]

    # The results and their bounds.

    @abstractmethod
    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        """Calls `expect`, from any thread, once for every element of every output; if `sampled`, for some."""

    def compute_checksum(self, memory: Memory, workers: Workers, chains: Chains, expect: ExpectSum) -> None:
        """Only if it `has_checksum`: every element is part of one sum."""
        raise NotImplementedError

    def shares(self) -> Sequence[Share]:
        """After `compute`."""
        return ()

    @property
    def sampled(self) -> bool:
        return self.has_checksum or self.sample.partial

    @property
    def exact(self) -> bool:
        return self.data.exact

    def rms_limit_of(self, output: str) -> float:
        return self.rms_limit

    def ill_conditioned(self) -> str | None:
        """Why honest results can exceed their RMS limit, if they can."""
        return None

    def refusal(self, cause: str) -> UsageError:
        """For values beyond the arithmetic's range. It names the flags and the files that they come from."""
        flags = [" ".join(pair) for pair in itertools.pairwise(self._command.split()) if pair[0] in self.scalar_flags]
        files = " and ".join(name for name in self._tensors if name in self.loaded)
        sources = " and ".join(filter(None, [" ".join(flags), files and f"the loaded {files}"]))
        return UsageError(f"with {sources}, {cause}" if sources else cause)

    def allows(self, allowance: Allowance) -> bool:
        return allowance in self.allowed

    def arithmetic(self, chain: int, drift: float = ROUNDING_DRIFT) -> Arithmetic:
        """Of a sum with this chain, on this call's data."""
        chain, drift = (
            min(chain, self.data.terms or chain),
            max(drift, self.data.drift, WORST_DRIFT * bool(self.loaded)),
        )
        narrowing = replace(self.narrowing, parts=None) if self.probe and self.probe.has_hard_data else self.narrowing
        return Arithmetic(chain, drift, self.allowed, self.narrow, self.data.least_unit, narrowing)

    def sum_scale(self, total: Array, squares: Array, count: int) -> Array:
        """Of `count` terms."""
        if not self.loaded:
            return sum_scale(total, squares)
        return sorted_scale(total, squares, np.sqrt(count * squares), min(self.chain, count))

    def axes_of(self, output: str) -> Sequence[str]:
        """Their names, for a message."""
        rank = len(self._tensors[output].shape)
        return {4: "NCHW", 5: "NCDHW"}.get(rank) or [f"axis {axis}" for axis in range(rank)]
