"""Finds the commands in logs, command files, shell scripts and profilers' traces. docs/logs.md has the rules."""

import itertools
from collections.abc import Callable, Iterable
from pathlib import Path

from mdriver.base.errors import UsageError
from mdriver.base.notes import placed_once
from mdriver.base.text_file import name_of, read_chunks
from mdriver.logs.diagnosis import from_solver_id, merged
from mdriver.logs.line import Line
from mdriver.logs.logger import for_our_kernels
from mdriver.logs.pytorch import is_trace, read_trace
from mdriver.logs.scanner import Scanner

__all__ = ["Line", "merged", "read_commands"]

_HOW_TO_GET_A_LOG = (
    "To get a log, run your program with MIOPEN_ENABLE_LOGGING_CMD=1 and keep its stderr (2> log.txt). "
    "Or write a command on each line, such as: bnorm -n 32 -c 64 -F 1"
)


def read_commands(
    paths: Iterable[Path], tell: Callable[[str], None], for_miopen: bool = False, diagnose: bool = False
) -> list[Line]:
    """Each distinct one once, in order of first appearance. Notes go to `tell`.

    `for_miopen` keeps what a log says of MIOpen's own solvers. `diagnose` also reads the lines between the commands.
    """
    distinct: dict[object, Line] = {}
    empty = []
    for path in paths:
        scanner = Scanner(name_of(path), tell, diagnose)
        if not (lines := _lines_in(path, scanner, tell)):
            binary = ", or is not a text file in UTF-8, or in UTF-16 with a byte order mark" * scanner.saw_binary
            empty.append(f"{name_of(path)} holds no command{binary}")
        for line in (line for line in lines if diagnose and line.logged):
            line.diagnosis = merged(from_solver_id(line.text), line.diagnosis)
        for line in lines if for_miopen else map(for_our_kernels, lines):
            first = distinct.setdefault((str(line), str(line.fault)), line)
            if first is not line:
                first.calls += line.calls
                first.repairs = tuple(dict.fromkeys(first.repairs + line.repairs))
                first.diagnosis = merged(first.diagnosis, line.diagnosis)
                first.add_modules(line.modules)
    if not distinct:
        raise UsageError(f"{'; '.join(empty)}. {_HOW_TO_GET_A_LOG}")
    for complaint in empty:  # as do the logs of ranks that called no kernel
        tell(f"note: {complaint}. {_HOW_TO_GET_A_LOG}")
    for note in placed_once((line.place, f"note: {repair}") for line in distinct.values() for repair in line.repairs):
        tell(note)
    return list(distinct.values())


def _lines_in(path: Path, scanner: Scanner, tell: Callable[[str], None]) -> list[Line]:
    if path.is_char_device() and path.resolve().name in ("random", "urandom"):  # endless, and full of line ends
        raise UsageError(f"{name_of(path)} is a device, and no text file")
    chunks = read_chunks(path)
    start = next(chunks, "")
    chunks = itertools.chain([start], chunks)
    return read_trace(chunks, name_of(path), tell) if is_trace(start) else scanner.read(chunks)
