"""An op as the command line sees it."""

import importlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from mdriver.core.flags import Values
from mdriver.core.solver import P
from mdriver.harness.op import Implementation
from mdriver.harness.record import Record
from mdriver.harness.settings import Job, Settings


def _alike(problems: Sequence[Any], settings: Settings, flags: Values, notes: list[str]) -> Iterable[Job]:
    return (Job(problem, settings) for problem in problems)


@dataclass(frozen=True)
class Op(Generic[P]):
    implementation: Implementation[P]
    # The original's lines for a pass that ran.
    timing_lines: Callable[[P, Record, Values], Iterable[str]]
    verdict_lines: Callable[[P, Record, Values], Iterable[str]]
    # On how the solver was chosen, whether or not it then ran.
    choice_lines: Callable[[P, Record, Settings], Iterable[str]] = lambda problem, record, settings: ()
    # Gives each pass its own settings, from flags and variables that only this op has; it may add to the notes.
    jobs: Callable[[Sequence[P], Settings, Values, list[str]], Iterable[Job]] = _alike
    # Whether the original, having run one pass, runs the next before it prints the first one's verdict.
    verdict_waits: Callable[[P, P], bool] = lambda problem, following: False


def load_op(name: str) -> Op[Any]:
    op: Op[Any] = importlib.import_module(f"mdriver.commands.{name.lower()}").OP
    return op
