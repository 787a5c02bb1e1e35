"""As much of a shell's syntax as it takes to see where a command ends. Nothing is ever expanded or run."""

import re
import shlex
from typing import NamedTuple

from mdriver.base.errors import UsageError
from mdriver.commands.lib.options import VALUE_COUNTS

_DRIVER = r"""["']?(?:\S*[/\\])?(?:MIOpenDriver|mdriver)(?:\.exe)?["']?:?"""
PROGRAM = rf"(?:\S*python[\d.]* -m )?{_DRIVER}"
_TOKEN = re.compile(
    r"""(?P<flag>(?<!\S)-[&$#](?!\S))
      | (?P<variable>\$[\w{(@*#?]|`|"(?:[^"\\$`]|\\.|\$(?![\w{(@*#?]))*[$`])
      | '[^']*' | "(?:[^"\\]|\\.)*" | \\.
      | (?P<comment>\#)
      | (?P<end>[;|<>] | &[&>] | (?<!\S)& | &(?!\S))
      | (?P<bracket>\))""",
    re.VERBOSE,
)
_DESCRIPTOR = re.compile(r"(\S+) \d$")


class Statement(NamedTuple):
    text: str
    rest: str = ""  # what follows it on the line
    expands: bool = False  # only a shell could tell its words


def first_statement(text: str, before: str = "") -> Statement:
    """`before` is what stands ahead of it on the line, which may have opened a quotation or a bracket."""
    for quote in "\"'`":
        if before.count(quote) % 2 and text.count(quote) % 2:
            text = text.partition(quote)[0]
    expands = nested = False
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup
        if kind == "variable":
            expands, nested = True, nested or token[0] != token[0].rstrip("(`") or token[0].startswith('"')
        if kind == "comment" or (not nested and (kind == "end" or (kind == "bracket" and "(" in before))):
            words, rest = text[: token.start()], text[token.end() :] * (kind != "comment")
            return Statement((_without_descriptor(words) if token[0] == ">" else words).strip(), rest, expands)
    return Statement(text.strip(), "", expands)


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


def words_of(command: str) -> list[str]:
    """The program's name may stand first."""
    return split_words(re.sub(rf"^{PROGRAM} ", "", command.strip()))
