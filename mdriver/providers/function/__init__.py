"""`--solver FILE.py:FUNCTION`: a Python function that takes tensors by name, such as one that launches Triton."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mdriver.base.errors import UsageError
from mdriver.base.files import typed_path
from mdriver.core.op import Op
from mdriver.core.solver import Solver, Trait
from mdriver.providers.provider import Scope, SolverSpec
from mdriver.providers.torch import Torch
from mdriver.providers.users_code import UsersFile


@dataclass(frozen=True)
class SolverFunction(UsersFile):
    function: str

    traits = frozenset((Trait.OWN_GENERATOR, Trait.READS_WHEN_BOUND))  # as it may use PyTorch's dropout and autograd
    spelling = "FILE.py:FUNCTION"

    @classmethod
    def parse(cls, text: str) -> SolverSpec | None:
        if not (found := re.fullmatch(r"(.*?\.py):([^/]*)(?<!\.py)", text)):
            return None
        if not found[2].isidentifier():
            raise UsageError(f"--solver: {text} must end in the name of a function, as in {found[1]}:forward")
        return SolverSpec(cls(typed_path(found[1]), found[2]), Scope.ONE, text=text)

    @property
    def owner(self) -> str:
        """With its folder, as old/norm.py and new/norm.py may have functions of one name."""
        return self.path.name if self.path.is_absolute() else str(self.path)

    @property
    def versions(self) -> Mapping[str, str]:
        from importlib import metadata

        versions = dict(Torch().versions)
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions["triton"] = metadata.version("triton")
        return versions

    def set_up(self, backend: str | None, may_search: bool) -> None:
        Torch().set_up(backend, may_search)

    def solvers(self, op: Op) -> Sequence[Solver[Any]]:
        from mdriver.providers.function.solver import FunctionSolver

        return [FunctionSolver(self.path, self.function)]
