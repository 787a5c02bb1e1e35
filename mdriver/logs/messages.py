"""Finds what MIOpen and the GPU's runtime say between a log's commands."""

import enum
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from mdriver.logs.forms import is_comment

_LONGEST_READ, _LONGEST_KEPT = 2000, 300


class Kind(enum.Enum):
    CHOICE = enum.auto()  # of Find, whose last line it is
    IMMEDIATE = enum.auto()  # the solver of a call in immediate mode
    SEARCH_WARNING = enum.auto()  # which only Find gives
    WARNING = enum.auto()  # which a query may give too, ahead of its problem's command
    SEARCH_ERROR = enum.auto()
    CALL_ERROR = enum.auto()
    ERROR = enum.auto()
    FAULT = enum.auto()  # which ends the process
    STICKY_FAULT = enum.auto()  # which every later call of the process reports again


class Message(NamedTuple):
    kind: Kind
    text: str
    prefix: bytes  # what stands ahead of it on its line


# Every message has one of these, which are found far quicker than a pattern.
_SIGNS = (b": Warning [", b": Error [", b"MIOpen Error", b" Chosen Algo", b"Immediate] solver_id")
_SIGNS_OF_FAULTS = (b" by GPU node", b"HSA_STATUS_ERROR", b"illegal memory access")
_START = re.compile(
    rb"MIOpen(?:\(\w+\))?[ \d.]*: (?:Info|Warning|Error) \[|MIOpen Error: "
    rb"|(?:Memory access fault|HW Exception) by GPU node-\d+ (?:\(Agent|on address)"
    rb"|(?<=aborting with error : )HSA_STATUS_ERROR_(?!OUT_OF_RESOURCES)"
    rb"|(?:HIP|ROCm|CUDA) error: an illegal memory access"
)
_LOGGED = re.compile(r"[^:]*: (?P<level>\w+) \[(?P<function>[^]]*)] ?(?P<text>.*)")
_SOLVER = r"(?P<solver>\w+(?:<[\w, -]+>)?)"
_CHOICE = re.compile(rf"(?:FW|BWD|BWrW) Chosen Algorithm: {_SOLVER} ?,")
_IMMEDIATE = re.compile(rf"solver_id = {_SOLVER}, ")
_WORKSPACE = re.compile(rf"Solver <{_SOLVER}>, workspace required: (?P<needed>\d+), provided .*size: (?P<given>\d+)")
# The progress of tuning is logged as a warning, and a database is missed by whichever problem comes first.
_OF_NO_PROBLEM = re.compile(r"GenericSearch|Monitor|SearchImpl|Prefetch|FindRecord\w*|SQLite\w*|ParseAndLoadDb")
_SOURCE = re.compile(r"MIOpen Error: (?:\S+:\d+: )?")
_ENDS_A_SEARCH = re.compile(r"No suitable algorithm|(?:Forward|Backward \w+) Convolution cannot be executed")
_ENDS_A_CALL = re.compile(r"Not enough workspace|No invoker was registered")
_END = re.compile(rb'\\[rn](?:\\n)?"|MIOpen(?:\(\w+\))?[ \d.]*: |MIOpen Error: ')  # of a JSON string, or another rank's


def messages_in(text: bytes) -> list[tuple[int, Message]]:
    """In whole lines. Each comes with the start of its line, and the last comes first."""
    starts = {start for sign in (*_SIGNS, *_SIGNS_OF_FAULTS) for start in _lines_with(sign, text)}
    lines = ((start, text[start : text.find(b"\n", start)]) for start in sorted(starts, reverse=True))
    return [(start, message) for start, line in lines if (message := _message(line[:_LONGEST_READ]))]


def _lines_with(sign: bytes, text: bytes) -> Iterator[int]:
    end = 0
    while end >= 0 and (at := text.find(sign, end)) >= 0:
        yield text.rfind(b"\n", 0, at) + 1
        end = text.find(b"\n", at)


@functools.lru_cache(maxsize=1024)
def _message(line: bytes) -> Message | None:
    if not (start := _START.search(line)) or is_comment(line.decode(errors="ignore").lstrip()):
        return None
    end = _END.search(line, start.end())
    meaning = _meaning(" ".join(line[start.start() : end.start() if end else None].decode(errors="ignore").split()))
    return meaning and Message(meaning[0], _tamed(meaning[1]), line[: start.start()])


def _meaning(text: str) -> tuple[Kind, str] | None:
    if not text.startswith("MIOpen"):
        return Kind.STICKY_FAULT if " error: an illegal" in text else Kind.FAULT, text
    if source := _SOURCE.match(text):
        reason = text[source.end() :]
        if "illegal memory access" in reason:
            return Kind.STICKY_FAULT, reason
        kind = Kind.CALL_ERROR if _ENDS_A_CALL.match(reason) else Kind.ERROR
        return Kind.SEARCH_ERROR if _ENDS_A_SEARCH.match(reason) else kind, f"MIOpen Error: {reason}"
    logged = _LOGGED.match(text)
    return _logged_meaning(logged["level"], logged["function"], logged["text"]) if logged else None


def _logged_meaning(level: str, function: str, text: str) -> tuple[Kind, str] | None:
    if level == "Info":
        if choice := _CHOICE.match(text):
            return Kind.CHOICE, choice["solver"]
        immediate = _IMMEDIATE.match(text) if function.endswith("Immediate") else None
        return immediate and (Kind.IMMEDIATE, immediate["solver"])
    if "illegal memory access" in text:  # which Find catches, to go on with the next solver
        return Kind.STICKY_FAULT, text
    if short := _WORKSPACE.search(text):  # said twice, and with an address that differs from rank to rank
        need = f"{short['solver']} needs {short['needed']} bytes of workspace, and was given {short['given']}"
        return Kind.SEARCH_WARNING, f"[{function}] {need}"
    if _OF_NO_PROBLEM.fullmatch(function):
        return None
    return Kind.SEARCH_WARNING if function == "EvaluateInvokers" else Kind.WARNING, f"[{function}] {text}"


def _tamed(text: str) -> str:
    """Short, and with nothing that a terminal would obey."""
    if not text.isprintable():
        text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return text if len(text) <= _LONGEST_KEPT else f"{text[: _LONGEST_KEPT - 3]}..."
