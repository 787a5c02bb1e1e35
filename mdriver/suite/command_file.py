"""Command files: one command on each line."""

import codecs
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mdriver.errors import UsageError

STDIN = Path("-")
_COMMENT = re.compile(r"""(?<![\s'"]-)#.*""")  # -# is a flag of conv
_PROGRAM = re.compile(r"^(\S*python[\d.]* -m )?(\S*[/\\])?(mdriver|MIOpenDriver)(\.exe)?:? ")


@dataclass(frozen=True)
class Line:
    place: str  # file and line number
    text: str

    def words(self) -> list[str]:
        return words_of(self.text)


def words_of(command: str) -> list[str]:
    """Split as a shell would, but nothing is expanded. The program's name may stand first."""
    try:
        return shlex.split(_PROGRAM.sub("", command.strip()))
    except ValueError as error:
        raise UsageError(f"cannot split the line into words: {str(error).lower()}") from error


def read_command_file(path: Path) -> list[Line]:
    name = "stdin" if path == STDIN else str(path)
    try:
        with open(0 if path == STDIN else path, "rb", closefd=path != STDIN) as file:
            content = file.read()
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from error
    utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if utf16 else "utf-8", errors="replace").replace("\N{BYTE ORDER MARK}", "")
    if "\0" in text:
        raise UsageError(f"{name} is not a text file in UTF-8, or in UTF-16 with a byte order mark")
    lines = [Line(f"{name}:{number}", command) for number, command in _commands(text)]
    if not lines:
        raise UsageError(f"{name} holds no command; each line should be one, such as: bnorm -n 32 -c 64 -F 1")
    return lines


def _commands(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, with any kind of space made plain, and with continued lines joined."""
    first = 0
    words: list[str] = []
    for number, line in enumerate([*re.split(r"\r\n|\r|\n", text), ""], start=1):
        if line.lstrip().startswith("#"):  # also between the lines of a continued command
            continue
        line = _COMMENT.sub("", f" {line}").rstrip()
        first = first if words else number
        words += line.removesuffix("\\").split()
        if words and not line.endswith("\\"):
            yield first, " ".join(words)
            words = []
