"""The provider contract, and what `--solver` comes to once it is parsed."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from mdriver.base.status import StrEnum
from mdriver.core.finder import Finder
from mdriver.core.op import Op
from mdriver.core.problem import Problem
from mdriver.core.solver import Solver, Trait
from mdriver.runtime.device import Device


class Provider(ABC):
    """Who computes. Each is a frozen dataclass of plain values, which loads nothing until it is asked for solvers."""

    traits: ClassVar[frozenset[Trait]] = frozenset()
    precompilable: ClassVar[bool] = False  # whether its plans can be made with neither a device nor a library
    runs_users_code: ClassVar[bool] = False
    reads_variables: ClassVar[bool] = False  # whether it may call MIOpen, which reads them once in a process
    chooses: ClassVar[bool] = False  # among its own solvers, by the original's flags and variables
    spelling: ClassVar[str] = ""  # how --solver asks for it

    @classmethod
    @abstractmethod
    def parse(cls, text: str) -> "SolverSpec | None":
        """None if this value of --solver is not for it."""

    @property
    @abstractmethod
    def owner(self) -> str:
        """Whose kernels they are, as every output says."""

    def owner_of(self, op: str) -> str:
        return self.owner

    def traits_for(self, op: str) -> frozenset[Trait]:
        return self.traits

    @property
    def files(self) -> Sequence[Path]:
        """That it reads."""
        return ()

    @property
    def versions(self) -> Mapping[str, str]:
        """Of its library, without loading it."""
        return {}

    def files_read(self) -> Mapping[str, str]:
        """The hash of each of the user's files that its solvers have used so far in this process, by path."""
        return {}

    def check(self) -> None:  # noqa: B027 (most need none)
        """Raises for a mistake that shows without running any of its code."""

    def set_up(self, backend: str | None, may_search: bool) -> None:  # noqa: B027
        """In the process that will run its solvers, before that opens its device."""

    def attach(self, device: Device) -> Mapping[str, str]:
        """Once that device is open. Returns the versions that only loading its library tells."""
        return {}

    @abstractmethod
    def solvers(self, op: Op) -> Sequence[Solver[Any]]:
        """One or more. Where there is no Find, the first that applies is the default."""

    def solver_named(self, op: Op, name: str) -> Solver[Any] | None:
        return next((solver for solver in self.solvers(op) if solver.name == name), None)

    def finder(self, problem: Problem) -> Finder | None:
        """Only if it `chooses`, and has a choice for this problem."""
        return None


class Scope(StrEnum):
    BEST = "best"
    PORTABLE = "portable"  # the best of those that are not for one vendor only
    ALL = "all"  # each in a run of its own
    ONE = "one"


@dataclass(frozen=True)
class SolverSpec:
    provider: Provider
    scope: Scope = Scope.BEST
    name: str | None = None  # with ONE, unless the provider has only one
    text: str = ""  # the value of --solver that gives this

    def narrowed_to(self, name: str) -> "SolverSpec":
        prefix = self.provider.spelling  # mdriver's own solvers have none
        return SolverSpec(self.provider, Scope.ONE, name, f"{prefix}:{name}" if prefix else name)

    def widened(self) -> "SolverSpec":
        """To its provider's own choice."""
        if self.scope is Scope.ONE and self.name is None:
            return self
        return SolverSpec(self.provider, text=self.provider.spelling)
