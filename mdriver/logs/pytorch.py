"""Commands that come from PyTorch: those of a profiler's trace, and the comment that names a command's modules."""

import re
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import TYPE_CHECKING

from mdriver.base.errors import UsageError
from mdriver.logs.line import Line

if TYPE_CHECKING:
    from mdriver.capture.commands import Commands

_TRACE = re.compile(r'\s*\{(?:\s+"schemaVersion"|.*?"traceEvents"\s*:\s*\[)', re.DOTALL)
_MODULES = " # modules: "
_ROOM_FOR_MODULES = 60_000  # bytes, so that the line stays within its limit


def is_trace(start: str) -> bool:
    return bool(_TRACE.match(start))


def read_trace(chunks: Iterable[str], name: str, tell: Callable[[str], None]) -> list[Line]:
    from mdriver.capture.commands import Commands
    from mdriver.capture.trace import Trace

    trace = Trace(chunks, name)
    commands = Commands(trace.calls())
    if not trace.has_strides:
        tell(f"{name}: note: this trace has no strides, as newer ones do; assumed NCHW, and no transposed matrices")
    tell(f"{name}: note: " + "\n".join(commands.unexpressed()))
    if not commands.found:
        raise UsageError(f"{name} is a profiler's trace, but none of its operators has a command")
    return lines_of(commands, name)


def lines_of(commands: "Commands", place: str) -> list[Line]:
    return [
        Line(place, text, counted.calls, trusted=False, modules=tuple(counted.modules))
        for text, counted in commands.found.items()
    ]


def counted_line(line: Line) -> str:
    """As `extract` and `capture` write it."""
    fitting = sum(size <= _ROOM_FOR_MODULES for size in accumulate(len(name.encode()) + 1 for name in line.modules))
    return f"{line.calls}\t{line}" + (_MODULES + " ".join(line.modules[:fitting])) * bool(line.modules) + "\n"


def modules_in(line: str) -> tuple[str, ...]:
    return tuple(line.partition(_MODULES)[2].split())
