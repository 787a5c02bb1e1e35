"""A library's own way of choosing among its solvers for one problem."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from mdriver.core.solver import Solver
from mdriver.runtime.launch import Buffers


class Offer(NamedTuple):
    solver: Solver[Any]
    workspace: int
    time_ms: float  # which the library may have measured, looked up or guessed


class Found(NamedTuple):
    choice: Offer
    offers: Sequence[Offer]  # as it lists them afterwards
    naive: bool  # the choice is the library's last resort
    causes: Sequence[str]  # that may have kept it from a better one


class Finder(ABC):
    @abstractmethod
    def offers(self) -> Sequence[Offer]:
        """Those of immediate mode, the best first. Nothing is launched."""

    @abstractmethod
    def workspace(self) -> int:
        """The bytes that `find` would like."""

    @abstractmethod
    def find(self, buffers: Buffers, workspace: int, exhaustive: bool) -> Found:
        """It may run any solver on the buffers."""
