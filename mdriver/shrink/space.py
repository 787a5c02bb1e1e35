"""The lines that one line can be shrunk to, from what its op's flags declare. Nothing here runs anything."""

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from mdriver.base.errors import MdriverError
from mdriver.core.environment import Environment
from mdriver.core.flags import Flag, Purpose, Values
from mdriver.core.op import Op
from mdriver.core.problem import Parsed, Problem, least_bytes
from mdriver.shrink.line import Line

_NUMBER = re.compile(r"([0-9]+)")
_SCANNED = 64  # values, in looking for a valid one
_MOST_GROWTH, _TINY_BYTES = 4, 1 << 20  # a lower stride or a default can make a problem larger
_LOAD = "--load"
# Without any other option, a run would be of another kernel or device, or judged more harshly.
_DISPENSABLE_OPTIONS = ("--strict", "--deterministic", "--variant", _LOAD)
BENCHMARK_OPTIONS = ("--against", "--peer", "--peer-search", "--floor", "--noise", "--cold", "--no-hold")


class Size(NamedTuple):
    """One of the numbers in a flag's text."""

    token: str
    place: int
    least: int

    def value_in(self, line: Line) -> int:
        """Its least, if the line no longer has it."""
        numbers = _NUMBER.findall(line.text_of(self.token))
        return int(numbers[self.place]) if self.place < len(numbers) else self.least


class Space:
    def __init__(self, op: Op, start: Line, pass_name: str, variables: Mapping[str, str]) -> None:
        self._op, self._start, self._variables = op, start, variables
        self._parsed = functools.lru_cache(1 << 12)(self._parse)
        self._passes = [one.pass_name for one in op.parse(start.base_arg, self._values(start)).problems]
        self._pass_index = self._passes.index(pass_name)
        self._most_bytes = max(_TINY_BYTES, _MOST_GROWTH * least_bytes(self.problem(start)))

    def _flag(self, token: str) -> Flag | None:
        return self._op.flags.by_token(token)

    def _problem_tokens(self, line: Line) -> list[str]:
        return [token for token in line.tokens if (flag := self._flag(token)) and flag.purpose is Purpose.PROBLEM]

    def _values(self, line: Line) -> Values:
        words = line.words_of(*filter(self._flag, line.tokens))
        return self._op.flags.read(words, {}, Environment(self._variables))[0]

    def _parse(self, line: Line) -> Parsed | None:
        with contextlib.suppress(MdriverError):
            parsed = self._op.parse(line.base_arg, self._values(line))
            return parsed if [one.pass_name for one in parsed.problems] == self._passes else None
        return None

    def problem(self, line: Line) -> Problem:
        parsed = self._parsed(line)
        assert parsed
        return parsed.problems[self._pass_index]

    def elements(self, line: Line) -> int:
        """Of its largest tensor."""
        return max(tensor.extent for tensor in self.problem(line).tensors)

    def key(self, line: Line) -> object:
        """Equal for lines that are one run."""
        return self.problem(line), frozenset(line.without(*self._problem_tokens(line)).settings), line.short_timeout

    def valid(self, line: Line) -> Line | None:
        """With its dependent flags brought into line, if it is then a problem of the same pass."""
        try:
            for long, text in self._op.dependent_flags(self._values(line)).items():
                flag = self._op.flags[long]
                line = line.having(next((one for one in flag.spellings if one in line.tokens), flag.token), text)
        except MdriverError:
            return None
        if not self._parsed(line) or least_bytes(self.problem(line)) > self._most_bytes:
            return None
        return line if not self.files(line) or self._shapes(line) == self._shapes(self._start) else None

    def _shapes(self, line: Line) -> set[tuple[int, ...]]:
        return {tensor.shape for tensor in self.problem(line).tensors}

    def files(self, line: Line) -> list[str]:
        """The flags and options that give it the user's tensors."""
        return [token for token in line.tokens if token == _LOAD or ((flag := self._flag(token)) and flag.loads)]

    def tidy(self, line: Line) -> Line:
        """Without the flags that say nothing. The lengths stay, even where one happens to be the default."""
        for token in reversed(self._problem_tokens(line)):
            flag, before, after = self._flag(token), self._parsed(line), self._parsed(shorter := line.without(token))
            assert flag and before
            is_length = flag.least is not None and line.text_of(token) == flag.default != str(flag.least)
            if after and (after.problems, after.notes) == (before.problems, before.notes) and not is_length:
                line = shorter
        return line

    # Sizes.

    def sizes(self, line: Line) -> list[Size]:
        """Those above their least, the largest first."""
        above = (size for size in self.every_size(line) if size.value_in(line) > size.least)
        return sorted(above, key=lambda size: -size.value_in(line))

    def least_sizes(self, line: Line) -> list[Size]:
        return [size for size in self.every_size(self.tidy(line)) if size.value_in(line) == size.least]

    def every_size(self, line: Line) -> list[Size]:
        return [
            Size(token, place, flag.least)
            for token in line.tokens
            if (flag := self._flag(token)) and flag.least is not None
            for place in range(len(_NUMBER.findall(line.text_of(token))))
        ]

    def raised(self, line: Line, size: Size) -> list[Line]:
        """From its least, to each usual width of a vector."""
        return list(filter(None, (self.resized(line, {size: value}) for value in (1, 2, 4, 8) if value > size.least)))

    def resized(self, line: Line, values: Mapping[Size, int]) -> Line | None:
        for (token, place, _), value in values.items():
            parts = _NUMBER.split(line.text_of(token))
            if 2 * place + 1 >= len(parts):
                return None
            parts[2 * place + 1] = str(value)
            line = line.having(token, "".join(parts))
        return self.valid(line)

    def lowered(self, line: Line, size: Size, target: int, scaled: Iterable[Size] = ()) -> Line | None:
        """To the least valid value from the target on. The `scaled` sizes keep their ratio to it."""
        target = max(target, size.least)
        multiples = (-(-target // step) * step for step in self._steps(line))
        return self._first_valid(line, size, sorted({*range(target, target + _SCANNED), *multiples}), scaled)

    def next_below(self, line: Line, size: Size, distance: int = 1, scaled: Iterable[Size] = ()) -> Line | None:
        """At the greatest valid value that is at least so far below."""
        target = size.value_in(line) - distance
        values = {*range(target, target - _SCANNED, -1), *(target // step * step for step in self._steps(line))}
        return self._first_valid(line, size, sorted(values, reverse=True), scaled)

    def _steps(self, line: Line) -> set[int]:
        """One size may have to be a multiple of another."""
        return {size.value_in(line) for size in self.sizes(line)}

    def _first_valid(self, line: Line, size: Size, values: Iterable[int], scaled: Iterable[Size]) -> Line | None:
        now = size.value_in(line)
        ratios = {one: one.value_in(line) // now for one in (size, *scaled)} if now > size.least else {}
        for value in (value for value in values if size.least <= value < now):
            if lower := self.resized(line, {one: value * ratio for one, ratio in ratios.items()}):
                return lower if size.value_in(lower) < now else None  # it follows another flag
        return None

    def smallest(self, line: Line) -> Line:
        """With every size as low as it can be."""
        while lower := next(filter(None, (self.lowered(line, size, 0) for size in self.sizes(line))), None):
            line = lower
        return line

    def shorter_lists(self, line: Line) -> Iterator[Line]:
        """With a part of what commas join in a size's flag left out: first all of it, then halves, and so on."""
        for token in reversed(line.tokens):
            if not ((flag := self._flag(token)) and flag.least is not None and line.text_of(token)):
                continue
            entries = line.text_of(token).split(",")
            for count in dict.fromkeys(-(-len(entries) >> shift) for shift in range(len(entries).bit_length() + 1)):
                for start in reversed(range(0, len(entries), count)):
                    text = ",".join([*entries[:start], *entries[start + count :]])
                    shorter = self.valid(line.having(token, text) if text or flag.default else line.without(token))
                    if shorter and len(shorter.text_of(token)) < len(line.text_of(token)):
                        yield from [shorter] * (self.elements(shorter) <= self.elements(line))

    # Options.

    def options(self, line: Line) -> list[str]:
        """The flags and options that could go back to their defaults. Among sizes, those are the likes of a stride."""

        def has_default(token: str) -> bool:
            if not (flag := self._flag(token)):
                return token in (*_DISPENSABLE_OPTIONS, *BENCHMARK_OPTIONS)
            return flag.purpose is not Purpose.EFFORT and (flag.least is None or self._is_option(flag))

        return list(filter(has_default, self.tidy(line).tokens))

    @staticmethod
    def _is_option(flag: Flag) -> bool:
        return flag.default == str(flag.least) or not flag.default[:1].isdigit()

    def option_groups(self, line: Line) -> list[tuple[str, ...]]:
        """Those that name one layout, as a library may take no mixture; each alone; and pairs that go only together."""
        options = self.options(line)
        names = [text for text in map(line.text_of, options) if text.isalpha()]
        alike = (tuple(token for token in options if line.text_of(token) == name) for name in names)
        stuck = [token for token in options if not self.at_default(line, [token])]
        return list(dict.fromkeys([*alike, *zip(options), *combinations(stuck, 2)]))

    def at_default(self, line: Line, tokens: Sequence[str]) -> Line | None:
        plainer = self.valid(line.without(*tokens))
        return plainer if plainer and set(tokens).isdisjoint(plainer.tokens) else None

    def with_room_for_default(self, line: Line, token: str) -> Line | None:
        """With one length raised again for it, as when the image has shrunk into the filter's padding."""
        plainer = line.without(token)
        for size in self.sizes(self._start):
            flag, values = self._flag(size.token), range(size.value_in(line) + 1, size.value_in(self._start) + 1)
            if flag and not self._is_option(flag) and values and self.resized(plainer, {size: values[-1]}):
                return next(filter(None, (self.resized(plainer, {size: one}) for one in values[:_SCANNED])), None)
        return None
