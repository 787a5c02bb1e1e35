"""The original's flags: how they are declared, read and listed."""

import enum
import functools
import math
import re
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from mdriver.base.errors import UsageError, suggest
from mdriver.core.environment import Environment

NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
Reader = Callable[[str], Any]  # raises ValueError with what the value must be


class Values(dict[str, Any]):
    """Every flag's value, by long name. `given` names those that were on the command line."""

    given: frozenset[str] = frozenset()
    texts: Mapping[str, str]  # as given, or the defaults
    environment: Environment


class Purpose(enum.Enum):
    """What a flag bears on, which is what logs, batches and --driver need to know of it."""

    PROBLEM = enum.auto()  # what is computed
    EFFORT = enum.auto()  # how thoroughly it is timed and checked: lines that differ only in this run once
    METHOD = enum.auto()  # how it is run
    INPUT_FILE = enum.auto()
    OUTPUT_FILE = enum.auto()
    UNDECLARED = enum.auto()


_HARMLESS = (Purpose.PROBLEM, Purpose.EFFORT, Purpose.METHOD, Purpose.INPUT_FILE)


@dataclass(frozen=True)
class Flag:
    long: str
    short: str  # empty for one that the original lacks; some logs put a whole word behind one dash
    default: str
    read: Reader
    help: str
    purpose: Purpose = Purpose.UNDECLARED
    ignored: bool = False  # the original accepts it to no effect
    alias_of: str | None = None  # another spelling, found in logs
    loads: str | None = None  # the tensor that its file holds
    deletes: str | None = None  # a digit with which it deletes something that is stored
    ignored_part: Callable[[Any], str] = lambda value: ""  # of a value, in words
    least: int | None = None  # if the numbers in its text are sizes: how far --shrink may lower each

    def is_harmless(self, text: str) -> bool:
        """Whether somebody else's log may give it this value."""
        if self.deletes and self.deletes in text:  # however the number is spelt
            return False
        return self.purpose in _HARMLESS or (self.purpose is Purpose.OUTPUT_FILE and text == self.default != "")

    def __str__(self) -> str:
        return f"-{self.short} (--{self.long})" if self.short else f"--{self.long}"

    @property
    def spellings(self) -> tuple[str, ...]:
        return (f"-{self.short}", f"--{self.long}") if self.short else (f"--{self.long}",)

    @property
    def token(self) -> str:
        """As logs spell it: short, unless a shell could take that for its own."""
        return f"-{self.short}" if self.short.isalpha() else f"--{self.long}"


parameter = functools.partial(Flag, purpose=Purpose.PROBLEM)
size_flag = functools.partial(parameter, least=1)


def logged_as(flag: Flag, long: str, short: str = "", read: Reader | None = None) -> Flag:
    """A spelling that the library logs, and the original does not take."""
    return parameter(long, short, "", read or flag.read, f"--{flag.long}, as logs spell it", alias_of=flag.long)


def input_file(long: str, short: str, tensor: str, help: str) -> Flag:
    return Flag(long, short, "", optional(Path), help, Purpose.INPUT_FILE, loads=tensor)


def integer(low: int | None = None, high: int | None = None) -> Reader:
    def read(text: str) -> int:
        if not re.fullmatch(r"[+-]?[0-9]+", text):
            raise ValueError("a whole number")
        if len(text) > 19:
            raise ValueError("a number of at most 19 digits")
        value = int(text)
        if high is not None and low is not None and not low <= value <= high:
            raise ValueError(f"{low} or {high}" if high == low + 1 else f"from {low} to {high}")
        if low is not None and value < low:
            raise ValueError(f"at least {low}")
        return value

    return read


def real(text: str) -> float:
    """Rounded to fp32, as kernels receive it."""
    if not NUMBER.fullmatch(text):
        raise ValueError("a number")
    if abs(float(text)) > 3.4028235e38:
        raise ValueError("within the range of fp32")
    return float(struct.unpack("f", struct.pack("f", float(text)))[0]) + 0.0  # the addition turns -0 into 0


def real_from(low: float, below: float = math.inf) -> Reader:
    def read(text: str) -> float:
        if not low <= (value := real(text)) < below:
            raise ValueError(f"at least {low:g}" + f" and, once rounded to fp32, below {below:g}" * (below < math.inf))
        return value

    return read


def real_text(value: float) -> str:
    """The shortest text that `real` reads as this value."""
    texts = (f"{value:.{digits}g}" for digits in range(6, 10))
    return next(text for text in texts if real(text) == value)


def one_of(*names: str) -> Reader:
    """In any letter case; empty means unset."""

    def read(text: str) -> str:
        if text and text.upper() not in names:
            raise ValueError(f"one of {', '.join(names)}", suggest(text, names))
        return text.upper()

    return read


def word(*names: str) -> Reader:
    """In this letter case only."""

    def read(text: str) -> str:
        if text not in names:
            raise ValueError(f"one of {', '.join(names)}", suggest(text, names))
        return text

    return read


def optional(read: Reader) -> Reader:
    """For a flag without a default."""
    return lambda text: read(text) if text else None


MOST_SAMPLES = 1_000_000  # a record keeps each
ANY_INTEGER, POSITIVE, SWITCH = integer(), integer(1), integer(0, 1)

_effort, _method = (functools.partial(Flag, purpose=purpose) for purpose in (Purpose.EFFORT, Purpose.METHOD))

# Flags that mean the same in every op that has them. commands/lib/request.py gives them their effect.
ITER = _effort("iter", "i", "10", integer(1, MOST_SAMPLES), "timed calls")
VERIFY = _effort("verify", "V", "1", ANY_INTEGER, "1 checks the result against NumPy")
TIME = _effort("time", "t", "0", ANY_INTEGER, "1 prints kernel times")
WALL = _effort("wall", "w", "0", ANY_INTEGER, "1 prints the time of a call on the host's clock")
EFFORT = (ITER, VERIFY, TIME, WALL)
GRAPH = _method("use_hip_graph", "J", "0", SWITCH, "1 records the call as a graph and replays that")
BUFFER_CHECK = _method("gpubuffer_check", "~", "0", integer(0, 2), "a 2 MiB guard 1 before, 2 behind each buffer")
TUNING = _method(
    "tuning_policy", "&", "0", integer(0, 5), "3 search unless tuned, 2 or 4 search anew, 5 forget", deletes="5"
)
CHECK = _method("check", "", "auto", word("auto", "full", "sampled"), "full, sampled, or auto: what is slow is sampled")


def split_at_equals(token: str) -> tuple[str, str, str]:
    """Only a long flag can have its value joined on."""
    return token.partition("=") if token.startswith("--") else (token, "", "")


def pairs_of(tokens: Sequence[str]) -> list[tuple[str, str]]:
    """Each flag with its value, where there is no table to read them by. A token that is left over is dropped."""
    return list(zip(tokens[::2], tokens[1::2], strict=False))


def check_pairs(tokens: Sequence[str]) -> None:
    """Likewise. The original would print its help, and exit 0."""
    if stray := next((token for token in tokens[::2] if not token.startswith("-")), None):
        raise UsageError(f"stray token {stray!r} where a flag is due")
    if len(tokens) % 2:
        raise UsageError(f"{tokens[-1]} needs a value")


def separate_options(tokens: Sequence[str], options: Mapping[str, int]) -> tuple[list[str], list[str]]:
    """The original's flags, in the only spelling that it takes; and the `options`, which map to their value counts."""
    theirs: list[str] = []
    ours: list[str] = []
    rest = iter(tokens)
    for token in rest:
        name, equals, value = split_at_equals(token)
        following = [value] if equals else islice(rest, options.get(name, 1))
        (ours if name in options else theirs).extend([name, *following])
    return theirs, ours


def last_value(pairs: Sequence[tuple[str, str]], *spellings: str) -> str | None:
    return next((value for flag, value in reversed(pairs) if flag in spellings), None)


class FlagTable:
    def __init__(self, *flags: Flag) -> None:
        self._flags = flags
        self._by_token = {token: flag for flag in flags for token in flag.spellings}

    def __getitem__(self, long: str) -> Flag:
        return self._by_token[f"--{long}"]

    def __iter__(self) -> Iterator[Flag]:
        return iter(self._flags)

    def by_token(self, token: str) -> Flag | None:
        """The flag that `-n` or `--batchsize` stands for; of an alias, the flag itself."""
        flag = self._by_token.get(token)
        return self[flag.alias_of] if flag and flag.alias_of else flag

    @property
    def input_files(self) -> dict[str, Flag]:
        """By tensor."""
        return {flag.loads: flag for flag in self._flags if flag.loads}

    def read(
        self, tokens: Sequence[str], options: Mapping[str, int], environment: Environment | None = None
    ) -> tuple[Values, list[str]]:
        """Returns every flag's value, and the tokens that belong to `options`, which maps names to value counts.

        A flag takes the next token whatever it looks like, and the last of a repeated flag wins.
        """
        given: dict[str, tuple[Flag, str]] = {}
        others: list[str] = []
        rest = list(reversed(tokens))
        while rest:
            token = rest.pop()
            name, equals, text = split_at_equals(token)
            if name in options:
                others += [token, rest.pop()] if options[name] and not equals and rest else [token]
                continue
            if name not in self._by_token:
                raise UsageError(self.why_unknown(name, options))
            flag = self._by_token[name]
            if not equals and not rest:
                raise UsageError(f"{flag} needs a value")
            text = text if equals else rest.pop()
            if text in self._by_token or text in options:
                raise UsageError(f"{flag} needs a value, but {text} follows it")
            given[flag.alias_of or flag.long] = flag, text
        settings = {flag.long: given.get(flag.long, (flag, flag.default)) for flag in self._flags if not flag.alias_of}
        values = Values({long: read_value(*setting) for long, setting in settings.items()})
        values.texts = {long: text for long, (_, text) in settings.items()}
        values.given, values.environment = frozenset(given), environment or Environment()
        return values, others

    def ignored_notes(self, values: Values) -> list[str]:
        changed = (flag for flag in self._flags if flag.ignored and values[flag.long] != flag.read(flag.default))
        parts = ((flag, flag.ignored_part(values[flag.long])) for flag in self._flags if flag.long in values.given)
        ignored = (*changed, *(f"{part} of {flag}" for flag, part in parts if part))
        return [f"Note: {what} has no effect, as in the original." for what in ignored]

    def help_lines(self) -> list[str]:
        rows = (
            f"      --{flag.long:<19}{'-' + flag.short if flag.short else '  '}        {flag.help}"
            + (f" (Default={flag.default})" if flag.default else "")
            for flag in sorted(self._flags, key=lambda flag: (not flag.short, flag.short))
        )
        return ["MIOpen Driver Input Flags: ", "", *rows]

    def why_unknown(self, token: str, options: Iterable[str]) -> str:
        long_names = [name for name in (*self._by_token, *options) if name.startswith("--")]
        if token.startswith("--"):
            hint = f"; did you mean {token[1:]}?" if token[1:] in self._by_token else suggest(token, long_names)
            return f"unknown flag {token}{hint}"
        if not token.startswith("-"):
            bare = token.lstrip("\N{EN DASH}\N{EM DASH}\N{MINUS SIGN}")
            meant = next((name for name in (f"-{bare}", f"--{bare}") if name in (*self._by_token, *options)), None)
            return f"stray token {token!r} where a flag is due" + (f"; did you mean {meant}?" if meant else "")
        if token[:2] in self._by_token and re.fullmatch(r"=?[-+.0-9]+", token[2:]):
            return f"unknown flag {token}; did you mean {token[:2]} {token[2:].lstrip('=')}?"
        if len(token) == 2:
            return f"unknown flag {token}{suggest(token, (n for n in self._by_token if n == token.swapcase()))}"
        return f"unknown flag {token}{suggest(f'-{token}', long_names)}"


def read_value(flag: Flag, text: str) -> Any:
    try:
        return flag.read(text)
    except ValueError as error:
        must_be, *hint = error.args
        raise UsageError(f"{flag} must be {must_be}, not {text!r}{''.join(hint)}") from error
