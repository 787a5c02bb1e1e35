"""Reads one file, and tells by what it holds which of its lines are commands."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from mdriver.base.errors import MdriverError, UsageError
from mdriver.base.text_file import DamagedArchive
from mdriver.commands.lib.options import VALUE_COUNTS
from mdriver.core.flags import check_pairs, separate_options
from mdriver.core.op import Op
from mdriver.logs import search, strings, trust
from mdriver.logs.attribution import Attribution
from mdriver.logs.blocks import LONGEST_LINE, Block, EndlessLine, blocks
from mdriver.logs.echo import Echoes
from mdriver.logs.forms import SHELL_COMMANDS, Form, Found, commands_in, is_comment
from mdriver.logs.line import Line
from mdriver.logs.pytorch import modules_in
from mdriver.logs.settings import Variables, settings_in
from mdriver.logs.typography import normalised
from mdriver.ops import ops_by_base_arg, unknown_base_arg

# Beyond so many lines that are no command, a file is no list with mistakes in it, and not every line is read.
_MOST_OTHER_LINES, _MOST_IN_A_SCRIPT = 100, 10_000
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 8192, 1024
_SHEBANG = re.compile(rb"#!.*\b(?:ba|z|k|da)?sh\b")
_PADDED_COUNT = re.compile(rb" +[0-9]+ MIOpen")
_TYPED_CALLS = {Form.LISTED, Form.EMBEDDED}
_MOST_COMMANDS, _MOST_TEXT = 200_000, 64 << 20  # that are distinct, in one file


class Scanner:
    def __init__(self, name: str, tell: Callable[[str], None], diagnose: bool) -> None:
        self._name, self._tell = name, tell
        self._attribution = Attribution(name, tell) if diagnose else None
        self._typed_calls: dict[str, Line] = {}  # the latest with each text
        self._found: dict[tuple[Form, bool, str, bool, object], Line] = {}
        self._logged: dict[tuple[bytes, bytes], list[tuple[Line, int]]] = {}
        self._variables, self._echoes = Variables(), Echoes()
        self._other_lines = self._text_size = 0
        self._is_log = self._is_script = self._after_a_command = self.saw_binary = False

    def read(self, chunks: Iterable[str]) -> list[Line]:
        try:
            for block in blocks(chunks, self._skip):
                self._is_script = self._is_script or (block.number_at(0) == 1 and bool(_SHEBANG.match(block.text)))
                self._scan(block)
                if self._attribution:
                    self._attribution.read_up_to(block.length, block)
        except (DamagedArchive, EndlessLine) as error:
            fault = UsageError(f"{self._name}: {error}") if isinstance(error, EndlessLine) else error
            if not (lines := self._commands()):
                raise fault from None
            return [*lines, Line(self._name, self._name, fault=fault)]
        return self._commands()

    def _skip(self, number: int, start: bytes) -> None:
        line, _ = normalised(start.decode(errors="ignore").encode())
        fault = UsageError(f"this line is longer than the limit of {LONGEST_LINE} bytes")
        if commands := [found for found in commands_in(line) if found.form is not Form.OTHER]:
            self._line_of(commands[0]._replace(fault=fault), number)
        else:
            self._tell(f"{self._name}:{number}: note: skipped, as it is longer than {LONGEST_LINE} bytes")

    @property
    def _may_be_a_list(self) -> bool:
        return not (self._is_log or self._is_script or self.saw_binary or self._other_lines > _MOST_OTHER_LINES)

    def _search_for_unnamed(self) -> search.Search:
        if self._is_log:
            return search.no_line
        most = _MOST_IN_A_SCRIPT if self._is_script else _MOST_OTHER_LINES
        return search.any_line if self._other_lines <= most else search.bare_line

    def _scan(self, block: Block) -> None:
        text, position = block.text, 0
        if attribution := self._attribution:
            attribution.begin(block)
        self.saw_binary = self.saw_binary or block.had_zeros
        named = setting = unnamed = -1
        while True:
            named = search.driver_name(text, position) if named < position else named
            setting = search.setting(text, position) if setting < position else setting
            unnamed = self._search_for_unnamed()(text, position) if unnamed < position else unnamed
            name_at = named if named < setting else setting  # min() would cost a tenth of a log's time
            if (at := name_at if name_at < unnamed else unnamed) == len(text):
                return
            if not (whole := block.line_from(start := text.rfind(b"\n", 0, at) + 1, name_at)):
                return
            raw, position = whole
            # Most logged lines repeat an earlier one, but for the digits of a time or a rank in their prefix.
            likeness = raw[: at - start].translate(None, b"0123456789"), raw[at - start :]
            if attribution:
                attribution.read_up_to(start, block)
            tallies = self._logged.get(likeness) or self._parse(raw, likeness, block, start)
            for line, calls in tallies:
                line.calls += calls
            if attribution and self._is_log and tallies and tallies[0][0].logged:
                attribution.logged(raw[: raw.find(b"MIOpen")], tallies)

    def _parse(self, raw: bytes, likeness: tuple[bytes, bytes], block: Block, start: int) -> list[tuple[Line, int]]:
        """Its commands, and how many calls it adds to each."""
        logger, number = block.logger_before(start), block.number_at(start)
        line, binary = normalised(logger + raw)
        commands = [_if_whole(found, block) for found in commands_in(line, self._after_a_command)]
        if all(found.form is Form.OTHER for found in commands) and self._sets_variables(line):
            return []
        forms = {found.form for found in commands}
        if Form.LOGGED in forms and not self._is_log and _PADDED_COUNT.match(raw):
            self._tell(f"{self._name}: note: a number before MIOpen's prefix is no count; give the log without uniq")
        self._is_log = self._is_log or Form.LOGGED in forms
        self._after_a_command = forms == {Form.LISTED}
        self._other_lines += Form.OTHER in forms
        self.saw_binary = self.saw_binary or (binary and (forms == {Form.OTHER} or not line))
        kept = (found for found in commands if found.form is not Form.OTHER or self._may_be_a_list)
        calls = list(filter(None, (self._echoes.without_echo(found, line) for found in kept)))
        tallies = [(self._line_of(found, number), found.calls) for found in calls]
        if tallies and (modules := modules_in(line)):
            tallies[0][0].add_modules(modules)
        if self._attribution and forms & _TYPED_CALLS:
            typed = commands[-1]
            if calls and calls[-1].form in _TYPED_CALLS:  # else it is an echo, which shows which call is running
                self._typed_calls[typed.text] = tallies[-1][0]
            self._attribution.typed(typed.before.encode(), self._typed_calls.get(typed.text))
        if Form.LOGGED in forms and not logger and len(raw) <= _LONGEST_REMEMBERED:
            if len(self._logged) >= _MOST_REMEMBERED:
                self._logged.clear()
            self._logged[likeness] = tallies
        return tallies

    def _sets_variables(self, line: str) -> bool:
        return not (is_comment(line) or line.startswith("#")) and self._variables.follow(line.partition(" #")[0])

    def _line_of(self, found: Found, number: int) -> Line:
        # Another process wrote a logged line, with whichever variables it had.
        logged = found.form is Form.LOGGED
        read = settings_in if logged or found.form is Form.OTHER else self._variables.in_front
        settings = read(found.before)
        fault = found.fault or settings.fault
        if (key := (found.form, found.counted, found.text, fault is None, settings.taken)) not in self._found:
            self._make_room(len(found.text) + len(str(settings.taken)))
            place = f"{self._name}:{number}"
            self._found[key] = Line(place, found.text, 0, fault, (), dict(settings.taken), logged or found.counted)
        line = self._found[key]
        line.repairs = tuple(dict.fromkeys([*line.repairs, *found.repairs, *settings.notes]))
        return line

    def _make_room(self, size: int) -> None:
        self._text_size += size
        if len(self._found) >= _MOST_COMMANDS or self._text_size > _MOST_TEXT:
            limits = f"{_MOST_COMMANDS:,} distinct commands, or {_MOST_TEXT >> 20} MiB of them"
            raise UsageError(f"{self._name} has over {limits}, which is the limit: split it")

    def _commands(self) -> list[Line]:
        if self._attribution:
            self._attribution.finish()
        forms = {form for form, *_ in self._found}
        names_the_driver = bool(forms & {Form.LISTED, Form.EMBEDDED})
        has_output = self._is_log or (self._other_lines and not self._is_script)
        found = [
            (form, counted, line)
            for (form, counted, *_), line in self._found.items()
            if not (form is Form.BARE and (self._is_log or (names_the_driver and _is_for_the_shell(line))))
            and not (form is Form.MISTYPED and self._is_log)
            and not (form is Form.REPEATED and has_output)
        ]
        others = [line for form, _, line in found if form is Form.OTHER]
        has_bare_lines = any(form is Form.BARE for form, *_ in found)
        is_list = self._may_be_a_list and (
            has_bare_lines or all(line.text.split()[0] in ops_by_base_arg() for line in others)
        )
        if others and has_bare_lines and not is_list:
            self._tell(f"{others[0].place}: note: this line is no command; it and others like it are ignored")
        trusted = is_list or not (self._is_log or self._other_lines or self.saw_binary)
        return [
            _checked(line, trusted=trusted and not counted and form is not Form.EMBEDDED)
            for form, counted, line in found
            if is_list or form is not Form.OTHER
        ]


def _if_whole(found: Found, block: Block) -> Found:
    is_partial = found.form is Form.EMBEDDED and strings.gets_more_words(found.before, block.text)
    return found._replace(fault=strings.built_from_parts()) if is_partial else found


def _is_for_the_shell(line: Line) -> bool:
    """The shell's are given files, and the ops numbers."""
    return line.text.split()[0] in SHELL_COMMANDS and not re.match(r"\w+ -[\w-]+(?:=| [0-9][0-9x,]*(?: |$))", line.text)


def _checked(line: Line, trusted: bool) -> Line:
    try:
        base_arg, *flags = line.words() or [""]
    except MdriverError as fault:
        return replace(line, fault=fault)
    if base_arg.startswith("-"):
        return replace(line, fault=UsageError("these flags have no base argument; does the line before lack its \\?"))
    if not (op := ops_by_base_arg().get(base_arg)):
        return replace(line, fault=unknown_base_arg(base_arg))
    refusal = (None if trusted else trust.refusal(op, base_arg, flags)) or _flaw(op, base_arg, flags)
    return replace(line, fault=refusal, trusted=trusted)


def _flaw(op: Op, base_arg: str, words: Sequence[str]) -> MdriverError | None:
    """A command that was cut off, or has run into other text, shows that in its flags."""
    try:
        if base_arg in op.base_args:
            op.flags.read(op.log_form.rewritten([base_arg, *words])[0][1:], VALUE_COUNTS)
        else:
            check_pairs(separate_options(words, VALUE_COUNTS)[0])
    except MdriverError as fault:
        return fault
    return None
