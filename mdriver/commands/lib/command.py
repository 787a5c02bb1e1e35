"""An op as the command line sees it: what its own flags do to its jobs, and the original's lines for it."""

import importlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from mdriver.core.flags import Values
from mdriver.core.solver import P
from mdriver.harness.job import Job, Selection
from mdriver.harness.record import Record


@dataclass(frozen=True)
class Command(Generic[P]):
    # The original's lines for a pass that ran.
    timing_lines: Callable[[P, Record, Values], Iterable[str]]
    verdict_lines: Callable[[P, Record, Values], Iterable[str]]
    # On how the solver was chosen, whether or not it then ran.
    choice_lines: Callable[[P, Record, Selection], Iterable[str]] = lambda problem, record, selection: ()
    # Applies the flags and variables that only this op has to the job of each pass. It may add to the notes.
    jobs: Callable[[Sequence[Job], Values, list[str]], Iterable[Job]] = lambda jobs, flags, notes: jobs
    # What the command that reproduces a result needs of those flags.
    flags_to_reproduce: Callable[[Values], Iterable[str]] = lambda flags: ()
    # Whether the original, having run one pass, runs the next before it prints the first one's verdict.
    verdict_waits: Callable[[P, P], bool] = lambda problem, following: False
    prints_seed: Callable[[Values], bool] = lambda flags: True


def command_of(op: str) -> Command[Any]:
    command: Command[Any] = importlib.import_module(f"mdriver.commands.{op.lower()}").COMMAND
    return command
