"""PyTorch as a provider. There is a module for each op, which defines `SOLVER`."""

import contextlib
import importlib
import importlib.util
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mdriver.core.op import Op
from mdriver.core.solver import Solver, Trait
from mdriver.providers.provider import Provider, Scope, SolverSpec


@dataclass(frozen=True)
class Torch(Provider):
    traits = frozenset((Trait.OWN_GENERATOR, Trait.READS_WHEN_BOUND))
    reads_variables = True
    spelling = "torch"

    @classmethod
    def parse(cls, text: str) -> SolverSpec | None:
        return SolverSpec(cls(), Scope.ONE, text=text) if text == cls.spelling else None

    @property
    def owner(self) -> str:
        return "PyTorch"

    @property
    def versions(self) -> Mapping[str, str]:
        from importlib import metadata

        with contextlib.suppress(metadata.PackageNotFoundError):
            return {"torch": metadata.version("torch")}
        return {}

    def set_up(self, backend: str | None, may_search: bool) -> None:
        from mdriver.providers.torch.lib import rocm

        os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # spinning makes cpu times a hundredfold on shared cores
        if backend in (None, "hip"):
            rocm.load_first(may_search)

    def solvers(self, op: Op) -> Sequence[Solver[Any]]:
        from mdriver.providers.torch.lib.bridge import Absent

        name = f"{__name__}.{op.module}"
        return [importlib.import_module(name).SOLVER if importlib.util.find_spec(name) else Absent()]
