"""The parts of an op that the harness needs."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic

from mdriver.core.solver import P, Solver
from mdriver.harness.settings import Settings

if TYPE_CHECKING:  # it imports NumPy, which only the process that runs problems should wait for
    from mdriver.host_ref.lib.reference import Reference


@dataclass(frozen=True)
class Implementation(Generic[P]):
    reference: Callable[[P, Settings], "Reference"]
    solvers: Sequence[Solver[P]]  # without Find, the first that applies is the default
    peer: Solver[P]


def reference_in(
    place: str, further: Callable[[Settings], tuple[Any, ...]] = lambda settings: ()
) -> Callable[[Any, Settings], "Reference"]:
    """`place` is "module:Class" in host_ref/, imported when it is needed. It gets the problem, and the `further`."""
    module, name = place.split(":")

    def make(problem: Any, settings: Settings) -> "Reference":
        kind: Callable[..., Reference] = getattr(importlib.import_module(f"mdriver.host_ref.{module}"), name)
        return kind(problem, *further(settings))

    return make
