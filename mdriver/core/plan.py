"""A plan: one way in which a solver can run a problem."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mdriver.runtime.device import Device, Work
from mdriver.runtime.launch import Buffers, Launch, whole_number

WORKSPACE = "workspace"  # its name among the buffers


@dataclass(frozen=True)
class Call:
    run: Work  # everything that the pass needs; this is what is timed
    collect: Work = lambda: None  # for a library that allocates its own results: moves them into the buffers
    implementation: Callable[[], str | None] = lambda: None  # what a library turned out to use


@dataclass(frozen=True)
class Magnification:
    """Of rounding errors, by an algorithm that adds up larger terms than the formula's (docs/verification.md)."""

    typical: float  # on independent data, for the element where it is greatest
    worst: float  # on any data, if each element of the sliding operand counts as the largest within `reach` of it
    reach: tuple[int, ...]  # along each spatial axis


@dataclass(frozen=True)
class Plan:
    """One way in which a solver can run a problem."""

    launches: Sequence[Launch]
    workspace: int = 0  # bytes; zeroed before the first call, and left by each call fit for the next
    chain: int | None = None  # the longest run of additions into one fp32 sum; None stands for the whole sum
    variant: Mapping[str, Any] = field(default_factory=dict)  # tells it from the solver's other plans
    magnification: Magnification | None = None  # it counts for mdriver's own solvers only

    def __post_init__(self) -> None:
        if not (isinstance(self.launches, Sequence) and all(isinstance(item, Launch) for item in self.launches)):
            raise TypeError(f"a plan needs a list of launches, not {self.launches!r}")
        object.__setattr__(self, "workspace", whole_number("workspace", self.workspace, least=0))
        if self.chain is not None:
            object.__setattr__(self, "chain", whole_number("chain", self.chain, least=0))

    def own_memory(self) -> int:
        """Bytes that a library may allocate for itself."""
        return 0

    def prepare(self, device: Device, buffers: Buffers) -> Call:
        launchers = [device.launcher(launch, buffers) for launch in self.launches]
        untried = True

        def run() -> None:
            nonlocal untried
            for queue in launchers:
                queue()
                if untried and queue is not launchers[-1]:  # one at a time, so that a fault names its own kernel
                    device.synchronize()
            untried = False

        return Call(run)


def distinct(plans: Iterable[Plan]) -> list[Plan]:
    """One of each variant."""
    return list({tuple(plan.variant.values()): plan for plan in plans}.values())
