"""Finds the commands in logs, command files and shell scripts. docs/logs.md has the rules."""

from collections.abc import Callable, Iterable
from pathlib import Path

from mdriver.base.errors import UsageError
from mdriver.base.text_file import name_of
from mdriver.logs.line import Line
from mdriver.logs.scanner import Scanner

__all__ = ["Line", "read_commands"]

_HOW_TO_GET_A_LOG = (
    "To get a log, run your program with MIOPEN_ENABLE_LOGGING_CMD=1 and keep its stderr (2> log.txt). "
    "Or write a command on each line, such as: bnorm -n 32 -c 64 -F 1"
)


def read_commands(paths: Iterable[Path], tell: Callable[[str], None]) -> list[Line]:
    """Each distinct one once, in order of first appearance. Notes go to `tell`."""
    distinct: dict[object, Line] = {}
    empty = []
    for path in paths:
        scanner = Scanner(name_of(path), tell)
        if not (lines := scanner.read(path)):
            binary = ", or is not a text file in UTF-8, or in UTF-16 with a byte order mark" * scanner.saw_binary
            empty.append(f"{name_of(path)} holds no command{binary}")
        for line in lines:
            first = distinct.setdefault((line.text, str(line.fault)), line)
            if first is not line:
                first.calls += line.calls
                first.repairs = first.repairs or line.repairs
    if not distinct:
        raise UsageError(f"{'; '.join(empty)}. {_HOW_TO_GET_A_LOG}")
    for complaint in empty:  # as do the logs of ranks that called no kernel
        tell(f"note: {complaint}. {_HOW_TO_GET_A_LOG}")
    for line in distinct.values():
        for repair in line.repairs:
            tell(f"{line.place}: note: {repair}")
    return list(distinct.values())
