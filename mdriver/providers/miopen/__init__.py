"""The installed MIOpen as a provider. There is a module for each op, which defines `SOLVER`."""

import importlib
import importlib.util
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mdriver.base.errors import MdriverError, UsageError, suggest
from mdriver.core.finder import Finder
from mdriver.core.op import Op
from mdriver.core.problem import Problem
from mdriver.core.solver import Solver, Trait
from mdriver.providers.miopen.solver_names import NAMES
from mdriver.providers.provider import Provider, Scope, SolverSpec
from mdriver.runtime.device import Device

_IDS = {name: number for number, name in NAMES.items()}
_NEED_THEIR_FORWARD_PASS = ("pool", "lrn")  # for a gradient


@dataclass(frozen=True)
class MIOpen(Provider):
    traits = frozenset(
        (
            Trait.OWN_GENERATOR,
            Trait.EXCUSED_ON_HARD_DATA,
            Trait.NARROW_RANGE,
            Trait.SCATTERS_BAD_INDICES,
            Trait.EITHER_SLOPE_AT_THE_CLIP,
        )
    )
    reads_variables = chooses = True
    spelling = "miopen"

    @classmethod
    def parse(cls, text: str) -> SolverSpec | None:
        prefix, colon, name = text.partition(":")
        if prefix != cls.spelling or text.endswith(".py"):
            return None
        whole = SolverSpec(cls(), text=cls.spelling)
        if name == Scope.ALL:
            return SolverSpec(cls(), Scope.ALL, text=text)
        return whole.narrowed_to(str(solver_id(name, text))) if colon else whole

    @property
    def owner(self) -> str:
        return "MIOpen"

    def owner_of(self, op: str) -> str:
        return "rocBLAS" if op == "gemm" else self.owner

    def traits_for(self, op: str) -> frozenset[Trait]:
        return self.traits | {Trait.READS_WHEN_BOUND} if op in _NEED_THEIR_FORWARD_PASS else self.traits

    def set_up(self, backend: str | None, may_search: bool) -> None:
        from mdriver.providers.miopen.lib import settings

        settings.apply(may_search)

    def attach(self, device: Device) -> Mapping[str, str]:
        from mdriver.providers.miopen.lib import handle

        try:
            library = handle.attach(device)
        except MdriverError:  # reported when MIOpen is due; other commands can still run
            return {}
        return {"miopen": library.version_text, "miopen_library": str(library.path)}

    def solvers(self, op: Op) -> Sequence[Solver[Any]]:
        from mdriver.providers.miopen.lib.solver import Absent

        name = f"{__name__}.{op.module}"
        return [importlib.import_module(name).SOLVER if importlib.util.find_spec(name) else Absent()]

    def solver_named(self, op: Op, name: str) -> Solver[Any]:
        from mdriver.providers.miopen.conv import ConvSolution

        if op.name != "conv":
            raise UsageError(f"MIOpen lets only conv name a solver, so {op.name} takes {self.spelling} alone")
        return ConvSolution(int(name))

    def finder(self, problem: Problem) -> Finder | None:
        from mdriver.providers.miopen.conv import finder_for

        return finder_for(problem)


def solver_id(text: str, source: str) -> int:
    """An id that is newer than the table is left for the library to judge."""
    if re.fullmatch(r"[0-9]{1,18}", text) and int(text):
        return int(text)
    if text in _IDS:
        return _IDS[text]
    hint = suggest(text, [*_IDS, Scope.ALL]) or "; give its id, which -S 0 lists"
    raise UsageError(f"{source}: mdriver knows no solver of MIOpen that is called {text!r}{hint}")
