"""The parts of an op that the harness needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic

from mdriver.host_ref.reference import Reference
from mdriver.ops.solver import P, Solver


@dataclass(frozen=True)
class Implementation(Generic[P]):
    reference: Callable[[P], Reference]
    solvers: Sequence[Solver[P]]  # the first that applies is the default
    peer: Solver[P]
