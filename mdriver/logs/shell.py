"""As much of a shell's syntax as it takes to see where a command ends. Nothing is ever expanded or run."""

import re
import shlex
from typing import NamedTuple

from mdriver.base.errors import UsageError
from mdriver.commands.lib.options import VALUE_COUNTS
from mdriver.logs.continuation import UNFINISHED
from mdriver.logs.strings import built_from_parts, is_operated_on

_DRIVER = r"""["']?(?:[^\s`*=]*[/\\])?(?:MIOpenDriver|mdriver)(?:\.exe)?["']?:?"""
PROGRAM = rf"(?:\S*python[\d.]* -m )?{_DRIVER}"
SETTINGS = r"""(?:(?:MIOPEN|NVIDIA)_\w+=(?:'[^']*'|"[^"]*"|[^\s'";&|])* )*"""
# Of sh and PowerShell; of cmd; and what a template or a manual leaves to be filled in.
_VARIABLE = r"\$[\w{(@*#?]|`|%[\w%~*]|![A-Za-z]\w*!|<(?!br>)[\w.-]+(?: [\w.-]+)*>"
_TOKEN = re.compile(
    rf"""(?P<flag>(?<!\S)-[&$#](?!\S))
      | (?P<variable>(?-x:{_VARIABLE})|"(?:[^"\\]|\\.)*?(?:\$[\w{{(@*#?]|`|%\w+%))
      | '[^']*' | "(?:[^"\\]|\\.)*" | \\.
      | (?P<comment>\#)
      | (?P<redirection>&?>[>&]?|<(?!/|br))
      | (?P<end>[;|<] | && | (?<!\S)& | &(?!\S))
      | (?P<bracket>\))""",
    re.VERBOSE,
)
_DESCRIPTOR = re.compile(r"(\S+) \d$")
_FLAG_AFTER_REDIRECTIONS = re.compile(r" ?[^\s;|&]+(?: \d?[<>]+&? ?[^\s;|&<>]+)* --?[A-Za-z]")
_EMPHASIS = re.compile(r"(?<![\w*])(?:\*+|_+)(?![\s*])[^*]*$")


class Statement(NamedTuple):
    text: str
    rest: str = ""  # what follows it on the line
    fault: UsageError | None = None


def first_statement(text: str, before: str = "") -> Statement:
    """`before` is what stands ahead of it on the line. A mark that was opened there ends the statement as it closes."""
    text, outside, fault = _within_marks(text, before)
    nested = False
    for token in _TOKEN.finditer(text):
        kind, words, rest = token.lastgroup, text[: token.start()], text[token.end() :]
        if kind == "variable":
            fault, nested = unexpanded(), nested or token[0].endswith(("(", "`")) or token[0].startswith('"')
        elif kind == "comment":
            return Statement(words.strip(), "", fault)
        elif kind == "redirection" and not nested:
            if _FLAG_AFTER_REDIRECTIONS.match(rest):
                fault = UsageError("this command has flags after a redirection: put them ahead of it")
            return Statement(_without_descriptor(words).strip(), rest + outside, fault)
        elif not nested and (kind == "end" or (kind == "bracket" and "(" in before)):
            return Statement(words.strip(), rest + outside, fault)
    if text.endswith(UNFINISHED):
        fault = UsageError("this command says that it goes on in a further line, and that line is missing")
    return Statement(text.strip(), outside, fault)


def _within_marks(text: str, before: str) -> Statement:
    if len(spans := re.findall("`+", before)) % 2:
        if closing := re.search("`+", text):
            return Statement(text[: closing.start()], text[closing.end() :])
        if spans[-1] == "`":  # a fence closes on a line of its own
            return Statement(text, fault=UsageError("this command's code span is never closed, so it may be cut off"))
    for quote in "\"'":
        if before.count(quote) % 2 and text.count(quote) % 2:
            inside, _, outside = text.partition(quote)
            return Statement(inside, outside, built_from_parts() if is_operated_on(outside) else None)
    if _EMPHASIS.search(before) and (closing := re.search(r"(?<=\w)(?:\*+|_+)(?![\w*])", text)):
        return Statement(text[: closing.start()], text[closing.end() :])
    return Statement(text)


def expands(text: str) -> bool:
    """Whether only a shell could tell its words."""
    return any(token.lastgroup == "variable" for token in _TOKEN.finditer(text))


def unexpanded() -> UsageError:
    return UsageError(
        "this command has a shell's $VARIABLE, %VARIABLE% or $(...), or a placeholder; "
        "`bash -x SCRIPT 2>&1` shows a script's commands filled in"
    )


def _without_descriptor(words: str) -> str:
    """The 2 of `2>&1`, but not of `-F 2>log`."""
    found = _DESCRIPTOR.search(words)
    is_value = found and re.match(r"-[^\d.]", found[1]) and VALUE_COUNTS.get(found[1], 1) and "=" not in found[1]
    return words[:-1] if found and not is_value else words


def split_words(command: str) -> list[str]:
    try:
        return shlex.split(command) if re.search(r"""['"\\]""", command) else command.split()
    except ValueError as error:
        raise UsageError(f"cannot split the line into words: {str(error).lower()}") from error


def settings_and_words(command: str) -> tuple[dict[str, str], list[str]]:
    """Of a command that a program gives as one string. The driver's name may stand between the two."""
    start = re.match(rf"(?P<settings>{SETTINGS})(?:{PROGRAM} )?", command := command.strip())
    assert start
    assignments = (word.partition("=") for word in split_words(start["settings"]))
    return {name: value for name, _, value in assignments}, split_words(command[start.end() :])
