"""mdriver's own kernels."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mdriver.core.op import Op
from mdriver.core.solver import Solver
from mdriver.providers.provider import Provider, Scope, SolverSpec


@dataclass(frozen=True)
class Builtin(Provider):
    precompilable = True

    @classmethod
    def parse(cls, text: str) -> SolverSpec:
        """Whether the op has a solver of that name is for `solvers_of` to say."""
        if text == cls().owner:
            return SolverSpec(cls(), text=text)
        if text in (Scope.PORTABLE, Scope.ALL):
            return SolverSpec(cls(), Scope(text), text=text)
        return SolverSpec(cls()).narrowed_to(text)

    @property
    def owner(self) -> str:
        return "mdriver"

    def solvers(self, op: Op) -> Sequence[Solver[Any]]:
        solvers: Sequence[Solver[Any]] = importlib.import_module(f"mdriver.kernels.{op.module}").SOLVERS
        return solvers
