"""One line of a sweep: which axes bear on it, and its words at each point. Nothing here runs anything."""

import contextlib
import itertools
import math
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from mdriver.base.errors import MdriverError, UnsupportedError, UsageError
from mdriver.commands.lib.axes import BATCH, COMMON_NAMES, LAYOUT, TYPE, TYPE_SUFFIXES, Axis
from mdriver.commands.lib.options import VALUE_COUNTS
from mdriver.core.flags import Flag, Purpose, Values, pairs_of, separate_options
from mdriver.core.op import Op

Point = Mapping[Axis, str]
_Flags = dict[str, tuple[str, str]]  # by long name, the token and the text
# The stem, its type, and the second type of a base argument such as bnormfp16fp32.
_BASE_ARG = re.compile(r"(.+?)(?:(b?fp16)(fp32)|b?fp?16|fp32|fp64|b?fp8|int8|fp|int)?")


class SweptLine:
    def __init__(self, op: Op, words: Sequence[str], added: Sequence[str], axes: Sequence[Axis]) -> None:
        """Raises if its flags cannot be read."""
        self.op = op
        (self._base_arg, *tokens), _ = op.log_form.rewritten(words)
        op.flags.read([*tokens, *added], VALUE_COUNTS)
        theirs, ours = separate_options([*tokens, *added], VALUE_COUNTS)
        self._options = _without(ours, "--vary")
        self._own_options = _without(separate_options(tokens, VALUE_COUNTS)[1], "--vary", "--tag", "--timeout")
        self._flags = {flag.long: pair for pair in pairs_of(theirs) if (flag := op.flags.by_token(pair[0]))}
        self.names = {name for axis in axes for name in axis.names if self._flags_set_by(name) or name == TYPE}
        if TYPE in self.names:
            self._flags = self._with(self._flags, op.sweep_form.implied(self._values(self._flags), self._base_arg))
        self.unaffected_by = [str(axis) for axis in axes if len(axis.values) > 1 and self.names.isdisjoint(axis.names)]
        self.axes = [axis for axis in axes if self.names.intersection(axis.names)]

    @property
    def size(self) -> int:
        return math.prod(len(axis.values) for axis in self.axes)

    def points(self) -> Iterator[Point]:
        for values in itertools.product(*(axis.values for axis in self.axes)):
            yield dict(zip(self.axes, values, strict=True))

    def flag_named(self, name: str) -> Flag | None:
        by_token = self.op.flags.by_token
        return None if name in COMMON_NAMES else by_token(f"-{name}") or by_token(f"--{name}")

    def check_no_clash(self) -> None:
        """Only batch and layout can share a flag, in whose text they have different places."""
        owners: dict[str, str] = {}
        for name in (name for axis in self.axes for name in axis.names):
            for long in self._flags_set_by(name) or [name]:
                if long in owners and {owners[long], name} != {BATCH, LAYOUT}:
                    what = "it twice" if owners[long] == name else f"the same flag of {self.op.name} as {owners[long]}"
                    raise UsageError(f"--vary {name} sets {what}; give each flag one axis")
                owners[long] = name

    def words_at(self, point: Point) -> list[str]:
        """Raises if there are none, for want of the type or a value that a flag takes."""
        settings = self._by_name(point)
        base_arg = self._typed(settings[TYPE]) if TYPE in settings else self._base_arg
        return [base_arg, *_words(self._edited(self._flags, settings)), *self._options]

    @property
    def rest(self) -> str:
        """Without what varies, or with a placeholder where that is a part of a flag's text.

        It tells the line's records from those of others, so it also lacks what may change before a --resume.
        """
        varying = {name for axis in self.axes if len(axis.values) > 1 for name in axis.names}
        settings = self._by_name({axis: axis.values[0] for axis in self.axes})
        flags = self._with(self._flags, {flag.long: None for flag in map(self.flag_named, varying) if flag})
        stem, _, second_type = self._parts()
        base_arg = stem + "{type}fp32" * bool(second_type) if TYPE in varying else self._base_arg
        with contextlib.suppress(MdriverError):  # which its points will tell
            flags = self._edited(flags, {name: value for name, value in settings.items() if name not in varying})
            flags = self._marked(flags, [name for name in (LAYOUT, BATCH) if name in varying & self.names])
            base_arg = self._typed(settings[TYPE]) if TYPE in settings.keys() - varying else base_arg
        flags = {long: pair for long, pair in flags.items() if self.op.flags[long].purpose is not Purpose.EFFORT}
        return " ".join([base_arg, *map(_quoted, (*_words(flags), *self._own_options))])

    def _marked(self, flags: _Flags, names: Sequence[str]) -> _Flags:
        values = self._values(flags)
        for name in names:
            changes = self._changes(name, values, mark := f"{{{name}}}")
            values.texts = {**values.texts, **{long: text or "" for long, text in changes.items()}}
            values.given = frozenset(long for long in {*values.given, *changes} if changes.get(long, "") is not None)
            flags = self._with(flags, {long: None if text == mark else text for long, text in changes.items()})
        return flags

    def _by_name(self, point: Point) -> dict[str, str]:
        """The common names come last, as they go by the other flags."""
        settings = ((name, value) for axis, value in point.items() for name in axis.names if name in self.names)
        return dict(sorted(settings, key=lambda one: COMMON_NAMES.index(one[0]) if one[0] in COMMON_NAMES else -1))

    def _edited(self, flags: _Flags, settings: Mapping[str, str]) -> _Flags:
        for name, value in settings.items():
            flags = self._with(flags, self._changes(name, self._values(flags), value))
        return flags

    def _flags_set_by(self, name: str) -> list[str]:
        return list(self._changes(name, self._values(self._flags), "1"))

    def _changes(self, name: str, values: Values, value: str) -> Mapping[str, str | None]:
        if name in (BATCH, LAYOUT):
            form = self.op.sweep_form
            return (form.batch if name == BATCH else form.layout)(values, value)
        return {flag.long: value} if (flag := self.flag_named(name)) else {}

    def _values(self, flags: _Flags) -> Values:
        return self.op.flags.read(_words(flags), {})[0]

    def _with(self, flags: _Flags, changes: Mapping[str, str | None]) -> _Flags:
        changed = {long: (self._token(long), text or "") for long, text in changes.items()}
        return {long: pair for long, pair in (flags | changed).items() if changes.get(long, "") is not None}

    def _token(self, long: str) -> str:
        """As the line spells it, unless that is a log's alias, which may read its text in another way."""
        flag, (typed, _) = self.op.flags[long], self._flags.get(long, ("", ""))
        return typed if typed in flag.spellings else flag.token

    def _parts(self) -> tuple[str, ...]:
        found = _BASE_ARG.fullmatch(self._base_arg)
        assert found
        return found.groups("")

    def _typed(self, name: str) -> str:
        stem, _, second_type = self._parts()
        plain = stem + TYPE_SUFFIXES[name]
        for base_arg in (plain + second_type * (plain != stem), plain):
            if base_arg in self.op.known_base_args:
                return base_arg
        raise UnsupportedError(f"{stem} has no {name}")


def _words(flags: _Flags) -> list[str]:
    return [word for pair in flags.values() for word in pair]


def _without(options: Sequence[str], *names: str) -> list[str]:
    return separate_options(options, {name: count for name, count in VALUE_COUNTS.items() if name not in names})[1]


def _quoted(word: str) -> str:
    return word if re.fullmatch(r"[\w{},]+", word) else shlex.quote(word)
