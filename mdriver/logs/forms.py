"""The forms in which a line can hold commands."""

import difflib
import enum
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from mdriver.base.errors import MdriverError, UnsupportedError, UsageError
from mdriver.base.text_file import NOT_TEXT
from mdriver.logs import shell, strings
from mdriver.logs.logger import repaired, with_base_arg
from mdriver.ops import ops_by_base_arg

_LOGGER = re.compile(
    r"(?:(?P<tag>MIOpen|mdriver)(?:\(\w+\))?[ \d.]*(?:\([^()]*\))?: (?:\w+ \[(?P<new>\w+)\]|(?P<old>\w+):)"
    r"|(?:Command \[|\[(?=LogCmd))(?P<bare>\w+)\]|(?P<api>miopen[A-Z]\w*):)"
    r" (?:\w+=\S+ )*\S*?MIOpenDriver(?:\.exe)?(?!\S)"
)
# A prompt, an item of a list, or the opening of a code span, an emphasis or a string.
_MARKS = r"""(?:[-*+>$|\N{BULLET}] |\d{1,3}[.)] |[`*]|["'](?=\w+ -)){0,12}"""
_START = re.compile(
    rf"(?:(?P<count>[0-9]{{1,18}}) )?(?P<marks>{_MARKS}){shell.SETTINGS}(?P<program>{shell.PROGRAM} )?"
    r"(?P<word>[^\s;|&<>#`]+)(?P<flag> -\S)?"
)
# Further on in a line: the driver by name, or as what a variable or $(which ...) gives.
_NAMED = re.compile(
    r"""(?<![\w.-])(?:MIOpenDriver|mdriver)(?:\.exe)?["')`]*:? (?:-ArgumentList ["'])?"""
    r"""(?=["']?(?:(?P<word>\w+)["']?(?: -| ?[;|&<>#)'"`]|\*| \d>|$)|\w* ?"?[$%]))"""
)
# Other programs take the same flags, and people rename their builds. The plain word is prose.
_ANOTHER_DRIVER = re.compile(
    r"""(?:(?<=[\w./\\-])[Dd]river[\w.-]{0,30}|[Dd]river[_.-][\w.-]{1,30})["']? (?=(?P<word>\w+) -\S)"""
)
_HIDDEN_PROGRAM = re.compile(r"""(?:\$(?:\w+|\{[^ ${}]+\})|%\w+%)"? (?P<word>\w+) -""")
_PLACEHOLDER = re.compile(r"""(?<!\S)[^\s'"]*\{""")
_SUBCOMMANDS = ("batch", "capture", "checkup", "compare", "compile", "extract", "history", "info", "report")
_COMMENT = re.compile(r"#{1,3}(?:[ \[]|[A-Za-z])|(?i:@?rem\b)|::(?!\w+::)|//|<!--")  # no progress bar or docker step
_ONLY_MENTIONED = re.compile(
    r"(?:^| )#(?!\d)|(?:^|[;|&+>] ?)(?:(?:then|do|else) )?(?i:@?(?:echo|printf|rem|Write-\w+)) [^;|&]*$"
    r"|reproduce: |shrunk: "
)
SHELL_COMMANDS = ("cat", "sum")  # which are base arguments too


class Form(enum.Enum):
    LOGGED = enum.auto()
    LISTED = enum.auto()  # the driver's name begins the line
    EMBEDDED = enum.auto()  # it stands further on, or the command is within marks
    BARE = enum.auto()
    REPEATED = enum.auto()  # in a list a further call, and among other output the echo of the last
    MISTYPED = enum.auto()  # flags follow something near a base argument
    OTHER = enum.auto()


class Found(NamedTuple):
    form: Form
    text: str
    calls: int = 1
    counted: bool = False  # by extract or uniq, and so from a log
    fault: MdriverError | None = None
    repairs: tuple[str, ...] = ()
    before: str = ""  # what stands between it and the previous command of its line


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


def commands_in(line: str, after_a_command: bool = False) -> list[Found]:
    """In a line that `typography.normalised` gave."""
    as_it_is = _commands_in(line, after_a_command)
    if NOT_TEXT not in line:
        return as_it_is
    # Such a byte is harmless only if it makes no difference what it stood for: nothing, a space or a dash.
    guesses = (_commands_in(" ".join(line.replace(NOT_TEXT, meant).split())) for meant in ("", " ", " -"))
    readings = [[f for f in found if f.form not in (Form.OTHER, Form.MISTYPED)] for found in (as_it_is, *guesses)]
    meanings = {tuple((f.form, f.text, *re.findall(r"MIOPEN_\S*", f.before)) for f in found) for found in readings}
    if len(meanings) == 1:
        return as_it_is
    fault = UsageError("this command holds a byte that is no text: if it is not damaged, save the file as UTF-8")
    return [found._replace(fault=fault) for found in max(readings, key=len)]


def _commands_in(line: str, after_a_command: bool = False) -> list[Found]:
    if is_comment(line):
        return []
    prefixes = list(_LOGGER.finditer(line))
    if not prefixes or _ends_in_a_comment(line[: prefixes[0].start()]):
        if after_a_command and re.match(r"--?[A-Za-z]\w* \S", line):
            return [Found(Form.MISTYPED, line)]
        return [] if re.match(r"#(?!\d+ [\d.]+ )", line) else list(_typed(strings.joined(line)))
    ends = [*(prefix.start() for prefix in prefixes[1:]), len(line)]  # two ranks can write into one line
    head = line[: prefixes[0].start()]
    opened = '"' * (head.count('"') % 2) or "`" * (len(re.findall("`+", head)) % 2 and "`" in line[len(head) :])
    return [
        _logged(line[prefix.end() : end], prefix[prefix.lastindex or 0], prefix["tag"] == "mdriver", opened)._replace(
            before=prefix[0]
        )
        for prefix, end in zip(prefixes, ends, strict=True)
    ]


def _ends_in_a_comment(head: str) -> bool:
    return " #" in head and bool((start := _START.match(head)) and start["word"] in ops_by_base_arg())


@functools.lru_cache(maxsize=1024)
def _logged(tail: str, function: str, is_ours: bool, opened: str) -> Found:
    tail = re.split(r"\\[rn]", tail)[0] if opened else tail  # as in a log in JSON
    text, _, fault = shell.first_statement(tail, opened)
    found = Found(Form.LOGGED, text, calls=int("Find" not in function), fault=fault)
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
    except MdriverError as fault:
        return found._replace(fault=fault)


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
        found, rest = _statement_at(form, line, start.start("word"))
        return found._replace(calls=int(start["count"] or 1), counted=bool(start["count"])), rest
    for named in (*_NAMED.finditer(line), *_ANOTHER_DRIVER.finditer(line)):
        before = line[: named.start()]
        if (named["word"] is None or named["word"] in ops_by_base_arg()) and not _ONLY_MENTIONED.search(before):
            return _statement_at(Form.EMBEDDED, line, named.end())
    for hidden in _HIDDEN_PROGRAM.finditer(line):
        if hidden["word"] in ops_by_base_arg() and not _ONLY_MENTIONED.search(line[: hidden.start()]):
            return Found(Form.EMBEDDED, line[hidden.start() :], fault=shell.unexpanded()), ""
    return Found(Form.OTHER, shell.first_statement(line).text or line), ""


def _statement_at(form: Form, line: str, start: int) -> tuple[Found, str]:
    text, rest, fault = shell.first_statement(line[start:], before := line[:start])
    if _PLACEHOLDER.search(text):
        fault = shell.unexpanded()
    return Found(form, text, fault=fault, before=before), rest


def _form_at_start(start: re.Match[str]) -> Form | None:
    word = start["word"].strip("\"'").replace(NOT_TEXT, "")
    ends = not re.match(r" [^;|&<>#]", start.string[start.end() :])
    if start["marks"]:
        is_command = word in ops_by_base_arg() and start["flag"] and (start["program"] or word not in SHELL_COMMANDS)
        return Form.EMBEDDED if is_command else None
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
