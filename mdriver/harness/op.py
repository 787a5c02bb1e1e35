"""The parts of an op that the harness needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic

from mdriver.harness.settings import Settings
from mdriver.ops.solver import P, Solver

if TYPE_CHECKING:  # it imports NumPy, which only the process that runs problems should wait for
    from mdriver.host_ref.reference import Reference


@dataclass(frozen=True)
class Implementation(Generic[P]):
    reference: Callable[[P, Settings], "Reference"]
    solvers: Sequence[Solver[P]]  # without Find, the first that applies is the default
    peer: Solver[P]
