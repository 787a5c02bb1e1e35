"""Reads one file, and tells by what it holds which of its lines are commands."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mdriver.errors import MdriverError
from mdriver.ops.base_args import OP_OF, unknown_base_arg
from mdriver.suite.logs import trust
from mdriver.suite.logs.blocks import LONGEST_LINE, Block, blocks
from mdriver.suite.logs.forms import SHELL_COMMANDS, Form, Found, commands_in
from mdriver.suite.logs.line import Line
from mdriver.suite.logs.typography import plain
from mdriver.suite.text_file import DamagedArchive, open_text

_MOST_OTHER_LINES = 100  # beyond these the file is no list with mistakes in it, and other lines are not looked at
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 8192, 1024
_DRIVERS_OWN_LOG = (b"MIOpenDriver Info", b"MIOpenDriver Trace")  # can be most of a file
_SHEBANG = re.compile(rb"(?:\xef\xbb\xbf)?#!.*\b(?:ba|z|k|da)?sh\b")
# Each begins with the end of the line before, as a literal start is many times quicker to search for than ^.
_ANY_LINE = re.compile(rb"\n(?=[ \t]*[^\s#])")
_STEMS = sorted({base_arg[:3] for base_arg in OP_OF})
_BARE_LINE = re.compile(
    rf"\n(?=[^\n!-~]*(?:(?:\d+|\"?\$\S+)\s+)?(?:{'|'.join(_STEMS)})\w*[ \t]*[-\n\\\x80-\xff])".encode()
)


class Scanner:
    def __init__(self, name: str, tell: Callable[[str], None]) -> None:
        self._name, self._tell = name, tell
        self._found: dict[tuple[Form, bool, str, bool], Line] = {}
        self._logged: dict[tuple[bytes, bytes], list[Found]] = {}
        self._other_lines = 0
        self._is_log = self._is_script = self.saw_binary = False

    def read(self, path: Path) -> list[Line]:
        try:
            with open_text(path) as file:
                for number, block in enumerate(blocks(file, self._skip)):
                    self._is_script = self._is_script or (number == 0 and bool(_SHEBANG.match(block.text)))
                    self._scan(block)
        except DamagedArchive as fault:
            if not (lines := self._commands()):
                raise
            return [*lines, Line(self._name, self._name, fault=fault)]
        return self._commands()

    def _skip(self, number: int) -> None:
        self._tell(f"{self._name}:{number}: note: skipped, as it is longer than {LONGEST_LINE} bytes")

    @property
    def _may_be_a_list(self) -> bool:
        return not (self._is_log or self._is_script or self.saw_binary or self._other_lines > _MOST_OTHER_LINES)

    def _scan(self, block: Block) -> None:
        text, size, position = block.text, len(block.text), 0
        shifted = b"" if self._is_log else b"\n" + text  # so that a match starts where its line does in `text`
        theirs = ours = unnamed = -1  # where each kind of line is next found; `size` for nowhere
        while True:
            if theirs < position:
                theirs = text.find(b"MIOpenDriver", position) % (size + 1)
                while text.startswith(_DRIVERS_OWN_LOG, theirs):
                    theirs = text.find(b"MIOpenDriver", theirs + 1) % (size + 1)
            if ours < position:
                ours = text.find(b"mdriver", position) % (size + 1)
            if unnamed < position:
                pattern = _ANY_LINE if self._other_lines <= _MOST_OTHER_LINES else _BARE_LINE
                match = None if self._is_log else pattern.search(shifted, position)
                unnamed = match.start() if match else size
            if (at := min(theirs, ours, unnamed)) >= size:
                return
            start = text.rfind(b"\n", 0, at) + 1
            raw, position = block.line_from(start)
            # Most logged lines repeat an earlier one, but for the digits of a time or a rank in their prefix.
            likeness = raw[: at - start].translate(None, b"0123456789"), raw[at - start :]
            for found in self._logged.get(likeness) or self._parse(raw, likeness):
                self._count(found, block, start)

    def _parse(self, raw: bytes, likeness: tuple[bytes, bytes]) -> list[Found]:
        line, binary = plain(raw)
        commands = commands_in(line)
        forms = {found.form for found in commands}
        self.saw_binary = self.saw_binary or (binary and (forms == {Form.OTHER} or not line))
        if Form.LOGGED in forms and len(raw) <= _LONGEST_REMEMBERED:
            if len(self._logged) >= _MOST_REMEMBERED:
                self._logged.clear()
            self._logged[likeness] = commands
        return commands

    def _count(self, found: Found, block: Block, start: int) -> None:
        if found.form is Form.LOGGED:
            self._is_log = True
        elif found.form is Form.OTHER:
            self._other_lines += 1
            if not self._may_be_a_list:
                return
        if line := self._found.get(key := (found.form, found.counted, found.text, found.fault is None)):
            line.calls += found.calls
            line.repairs = line.repairs or found.repairs
        else:
            place = f"{self._name}:{block.number_at(start)}"
            self._found[key] = Line(place, found.text, found.calls, found.fault, found.repairs)

    def _commands(self) -> list[Line]:
        forms = {form for form, *_ in self._found}
        names_the_driver = bool(forms & {Form.LISTED, Form.EMBEDDED})
        found = [
            (form, counted, line)
            for (form, counted, *_), line in self._found.items()
            if not (form is Form.BARE and (self._is_log or (names_the_driver and _is_for_the_shell(line))))
            and not (form is Form.MISTYPED and self._is_log)
        ]
        others = [line for form, _, line in found if form is Form.OTHER]
        has_bare_lines = any(form is Form.BARE for form, *_ in found)
        is_list = self._may_be_a_list and (has_bare_lines or all(line.text.split()[0] in OP_OF for line in others))
        if others and has_bare_lines and not is_list:
            self._tell(f"{others[0].place}: note: this line is no command; it and others like it are ignored")
        return [
            _checked(line, trusted=is_list and not counted and form is not Form.EMBEDDED)
            for form, counted, line in found
            if is_list or form is not Form.OTHER
        ]


def _is_for_the_shell(line: Line) -> bool:
    return line.text.split()[0] in SHELL_COMMANDS


def _checked(line: Line, trusted: bool) -> Line:
    try:
        base_arg, *flags = line.words()
    except MdriverError as fault:
        return replace(line, fault=fault)
    if base_arg not in OP_OF:
        return replace(line, fault=unknown_base_arg(base_arg))
    return line if trusted else replace(line, fault=trust.refusal(OP_OF[base_arg], flags))
