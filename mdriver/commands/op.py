"""An op as the command line sees it."""

import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic

from mdriver.harness.choice import check_name
from mdriver.harness.op import Implementation
from mdriver.harness.record import Record
from mdriver.ops.flags import Values
from mdriver.ops.solver import P

if TYPE_CHECKING:  # a worker should not wait for click
    from mdriver.commands.request import Request


@dataclass(frozen=True)
class Op(Generic[P]):
    implementation: Implementation[P]
    # The original's lines for a pass that ran.
    timing_lines: Callable[[P, Record, Values], Iterable[str]]
    verdict_lines: Callable[[P, Record, Values], Iterable[str]]


def load_op(name: str) -> Op[Any]:
    op: Op[Any] = importlib.import_module(f"mdriver.commands.{name.lower()}").OP
    return op


def check_solver_name(request: "Request") -> None:
    """So that a misspelt one is refused before a device is opened or a file replaced."""
    check_name(load_op(request.problems[0].op).implementation, request.settings.solver)
