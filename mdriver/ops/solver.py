"""The solver contract. Our kernels, users' own and PyTorch all fulfil it; docs/solvers.md is its manual."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from mdriver.ops.problem import Problem
from mdriver.runtime.device import Device, DeviceInfo, Work
from mdriver.runtime.launch import Argument, Buffers, Launch, whole_number

WORKSPACE = "workspace"  # its name among the buffers

P = TypeVar("P", bound=Problem)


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


def buffers_or_null(problem: Problem, names: Iterable[str]) -> list[Argument]:
    """For a kernel that also takes tensors which this problem lacks."""
    present = {tensor.name for tensor in problem.tensors}
    return [name if name in present else None for name in names]


class Solver(Generic[P]):
    op: str
    name: str
    owner = "mdriver"  # whose kernels these are
    portable = True
    # Only where solvers are ranked: the stable number by which -S asks for it, and the original's for its kind.
    id = 0
    algorithm = -1

    def refusal(self, problem: P, device: DeviceInfo) -> str | None:
        """Why it does not apply; None if it does."""
        return None

    def plan(self, problem: P, device: DeviceInfo) -> Plan:
        """Its choice without a search."""
        raise NotImplementedError("a solver must define plan(problem, device)")

    def plans(self, problem: P, device: DeviceInfo) -> Sequence[Plan]:
        """All that a search may try."""
        return [self.plan(problem, device)]

    def shortlist(self, problem: P, device: DeviceInfo) -> Sequence[Plan]:
        """Those of `plans` that Find times, beginning with `plan`. A user's solver is not raced."""
        return [self.plan(problem, device)]

    def tuning_command(self, problem: P) -> str:
        """Problems for which this is equal share what a search has found."""
        return problem.command

    def estimate_ms(self, problem: P, device: DeviceInfo) -> float:
        """Ranks it among the op's other solvers until they have been timed."""
        raise NotImplementedError
