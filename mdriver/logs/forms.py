"""The forms in which a line can hold commands."""

import difflib
import enum
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from mdriver.base.errors import MdriverError, UnsupportedError, UsageError
from mdriver.base.text_file import NOT_TEXT
from mdriver.logs import shell
from mdriver.logs.logger import repaired, with_base_arg
from mdriver.ops import ops_by_base_arg

_LOGGER = re.compile(
    r"(?:(?P<tag>MIOpen|mdriver)(?:\(\w+\))?[ \d.]*(?:\([^()]*\))?: (?:\w+ \[(?P<new>\w+)\]|(?P<old>\w+):)"
    r"|Command \[(?P<bare>\w+)\]|(?P<api>miopen[A-Z]\w*):)"
    r" (?:\w+=\S+ )*\S*?MIOpenDriver(?:\.exe)?(?!\S)"
)
_START = re.compile(
    rf"(?:(?P<count>[0-9]{{1,18}}) )?(?P<program>{shell.PROGRAM} )?(?P<word>[^\s;|&<>#]+)(?P<flag> -\S)?"
)
# Further on in a line: the driver by name, or as what a variable or $(which ...) gives.
_NAMED = re.compile(
    r"""(?<![\w.-])(?:MIOpenDriver|mdriver)(?:\.exe)?(?P<closed>["')`]*):? """
    r"""(?=["']?(?:(?P<word>\w+)["']?(?: -| ?[;|&<>#)'"`]| \d>|$)|\w* ?"?\$))"""
)
_HIDDEN_PROGRAM = re.compile(r"""\$(?:\w+|\{[^ ${}]+\})"? (?P<word>\w+) -""")
_SUBCOMMANDS = ("batch", "compare", "compile", "extract", "info", "report")
_COMMENTED_OUT = re.compile(r"#{1,3}(?:[ \[]|[A-Za-z])")  # not a progress bar, nor a step of docker build
_ONLY_MENTIONED = re.compile(r"(?:^| )#(?!\d)|(?:^|[;|&+] ?)(?:(?:then|do|else) )?(?:echo|printf) [^;|&]*$|reproduce: ")
SHELL_COMMANDS = ("cat", "sum")  # which are base arguments too


class Form(enum.Enum):
    LOGGED = enum.auto()
    LISTED = enum.auto()  # the driver's name begins the line
    EMBEDDED = enum.auto()  # it stands further on
    BARE = enum.auto()
    MISTYPED = enum.auto()  # flags follow something near a base argument
    OTHER = enum.auto()


class Found(NamedTuple):
    form: Form
    text: str
    calls: int = 1
    counted: bool = False  # by extract or uniq, and so from a log
    fault: MdriverError | None = None
    repairs: tuple[str, ...] = ()


def commands_in(line: str, after_a_command: bool = False) -> list[Found]:
    """In a line that `typography.normalised` gave."""
    as_it_is = _commands_in(line, after_a_command)
    if NOT_TEXT not in line:
        return as_it_is
    # Such a byte is harmless only if it makes no difference what it stood for: nothing, a space or a dash.
    guesses = (_commands_in(" ".join(line.replace(NOT_TEXT, meant).split())) for meant in ("", " ", " -"))
    readings = [[f for f in found if f.form not in (Form.OTHER, Form.MISTYPED)] for found in (as_it_is, *guesses)]
    if len({tuple((found.form, found.text) for found in reading) for reading in readings}) == 1:
        return as_it_is
    fault = UsageError("this command holds a byte that is no text: if it is not damaged, save the file as UTF-8")
    return [found._replace(fault=fault) for found in max(readings, key=len)]


def _commands_in(line: str, after_a_command: bool = False) -> list[Found]:
    prefixes = [] if _COMMENTED_OUT.match(line) else list(_LOGGER.finditer(line))
    if not prefixes or _ends_in_a_comment(line[: prefixes[0].start()]):
        if after_a_command and re.match(r"--?[A-Za-z]\w* \S", line):  # the command has lost its backslash
            return [Found(Form.MISTYPED, line)]
        return [] if line.startswith("#") else list(_typed(line))
    ends = [*(prefix.start() for prefix in prefixes[1:]), len(line)]  # two ranks can write into one line
    quoted = '"' * (line.count('"', 0, prefixes[0].start()) % 2)
    return [
        _logged(line[prefix.end() : end], prefix[prefix.lastindex or 0], prefix["tag"] == "mdriver", quoted)
        for prefix, end in zip(prefixes, ends, strict=True)
    ]


def _ends_in_a_comment(head: str) -> bool:
    return " #" in head and bool((start := _START.match(head)) and start["word"] in ops_by_base_arg())


@functools.lru_cache(maxsize=1024)
def _logged(tail: str, function: str, is_ours: bool, quoted: str) -> Found:
    tail = re.split(r"\\[rn]", tail)[0] if quoted else tail  # as in a log in JSON
    found = _statement(Form.LOGGED, shell.first_statement(tail, quoted))._replace(calls=int("Find" not in function))
    words = with_base_arg(found.text.split())
    if found.fault or is_ours:
        return found
    if len(words) > 1 and words[0] not in ops_by_base_arg():
        return found._replace(fault=UnsupportedError(f"{function} logged an op or a type that mdriver does not know"))
    if not words or words[0] not in ops_by_base_arg():
        return found._replace(text=found.text or "MIOpenDriver", fault=UsageError("this logged line was cut off"))
    try:
        text, repairs = repaired(ops_by_base_arg()[words[0]], words, function)
        return found._replace(text=text, repairs=repairs)
    except UsageError as fault:
        return found._replace(fault=fault)


def _statement(form: Form, statement: shell.Statement) -> Found:
    fault = UsageError("this command has a shell's $VARIABLE or $(...); `bash -x SCRIPT 2>&1` shows it filled in")
    return Found(form, statement.text, fault=fault if statement.expands else None)


def _typed(line: str) -> Iterator[Found]:
    """The first statement by where it begins, and the others only if they are plainly commands."""
    first = True
    while line:
        found, line = _next_typed(line)
        if first or found.form in (Form.LISTED, Form.EMBEDDED):
            yield found if first else found._replace(form=Form.EMBEDDED)
        elif found.form is Form.BARE and " -" in found.text and not found.text.startswith(SHELL_COMMANDS):
            yield found
        first, line = False, line.lstrip(" |&")


def _next_typed(line: str) -> tuple[Found, str]:
    start = _START.match(line)
    if start and (form := _form_at_start(start)):
        statement = shell.first_statement(line[start.start("word") :])
        found = _statement(form, statement)
        return found._replace(calls=int(start["count"] or 1), counted=bool(start["count"])), statement.rest
    for named in _NAMED.finditer(line):
        before = line[: named.start()]
        if (named["word"] is None or named["word"] in ops_by_base_arg()) and not _ONLY_MENTIONED.search(before):
            statement = shell.first_statement(line[named.end() :], before + named["closed"])
            return _statement(Form.EMBEDDED, statement), statement.rest
    for hidden in _HIDDEN_PROGRAM.finditer(line):
        if hidden["word"] in ops_by_base_arg() and not _ONLY_MENTIONED.search(line[: hidden.start()]):
            return _statement(Form.EMBEDDED, shell.Statement(line[hidden.start() :], expands=True)), ""
    return Found(Form.OTHER, shell.first_statement(line).text or line), ""


def _form_at_start(start: re.Match[str]) -> Form | None:
    word = start["word"].strip("\"'").replace(NOT_TEXT, "")
    ends = not re.match(r" [^;|&<>#]", start.string[start.end() :])
    if word in ops_by_base_arg():
        return Form.LISTED if start["program"] else Form.BARE if start["flag"] or ends else None
    if (
        start["flag"]
        and word.isalnum()
        and word not in _SUBCOMMANDS
        and (start["program"] or _is_near_a_base_arg(word))
    ):
        return Form.MISTYPED
    return None


@functools.lru_cache(maxsize=1024)
def _is_near_a_base_arg(word: str) -> bool:
    return bool(difflib.get_close_matches(word.lower(), map(str.lower, ops_by_base_arg()), n=1, cutoff=0.75))
