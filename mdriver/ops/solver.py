"""The solver contract. Our kernels and PyTorch both fulfil it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from mdriver.ops.problem import Problem
from mdriver.runtime.device import Device, DeviceInfo, Work

WORKSPACE = "workspace"

P = TypeVar("P", bound=Problem)
Buffers = Mapping[str, int]  # device addresses by tensor name, and WORKSPACE


@dataclass(frozen=True)
class Call:
    run: Work  # everything that the pass needs; this is what is timed
    collect: Work = lambda: None  # for a library that allocates its own results: moves them into the buffers


@dataclass(frozen=True)
class Plan:
    """One way in which a solver can run a problem."""

    prepare: Callable[[Device, Buffers], Call]
    chain: int  # the longest run of additions into one fp32 sum, which the error bound grows with
    variant: Mapping[str, Any]  # tells this plan from the solver's others, in records and in the tuning database
    workspace: int = 0  # bytes; zeroed before the first call, and left by each call fit for the next
    own_memory: int = 0  # bytes that a library may allocate for itself


class Solver(Generic[P]):
    name: str
    owner = "mdriver"  # whose kernels these are
    portable = True

    def refusal(self, problem: P, device: DeviceInfo) -> str | None:
        """Why it does not apply; None if it does."""
        return None

    def plan(self, problem: P, device: DeviceInfo) -> Plan:
        """Its choice without a search."""
        raise NotImplementedError

    def plans(self, problem: P, device: DeviceInfo) -> Sequence[Plan]:
        """All that a search may try."""
        return [self.plan(problem, device)]

    def source_digest(self, problem: P) -> str:
        """Changes whenever what a search found may no longer hold. Empty for a solver with nothing to tune."""
        return ""
