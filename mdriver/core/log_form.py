"""A line of MIOpen's logger, and how an op says what such lines have and lack. docs/logs.md has the rules."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from mdriver.base.errors import UsageError
from mdriver.core.flags import last_value, pairs_of


@dataclass
class Logged:
    """A logged command, while it is being repaired."""

    base_arg: str
    pairs: list[tuple[str, str]]
    function: str  # in the line's prefix
    names_direction: bool  # by a flag, as it was logged

    def __str__(self) -> str:
        return " ".join([self.base_arg, *(word for pair in self.pairs for word in pair)])

    def value(self, *flags: str) -> str | None:
        return last_value(self.pairs, *flags)

    def change(self, flag: str, value: str | None) -> None:
        """None drops it."""
        changed = ((name, value if name == flag else old) for name, old in self.pairs)
        self.pairs = [(name, new) for name, new in changed if new is not None]

    def rename(self, flag: str, new: str) -> None:
        self.pairs = [(new if name == flag else name, value) for name, value in self.pairs]

    def add(self, flags: str) -> None:
        self.pairs += pairs_of(flags.split())

    @property
    def has_oldest_prefix(self) -> bool:
        """Those name the library's function, and leave the direction to that name."""
        return self.function.startswith("miopen")


Repair = Callable[[Logged], Iterable[str]]  # may change the line; says what it did, or what the log leaves out


@dataclass(frozen=True)
class LogForm:
    # Flags that every whole line has, in any release and spelling. A line without one of them was cut off.
    usual_flags: str = ""
    further_flags: Callable[[Logged], str] = lambda line: ""  # likewise, given what else the line has
    repairs: Sequence[Repair] = ()
    for_our_kernels: Repair = lambda line: ()  # is not made where MIOpen is to run the line
    # If the logger's words are not flags and values: them in that form, and what was done. Typed ones get it too.
    rewritten: Callable[[Sequence[str]], tuple[Sequence[str], Sequence[str]]] = lambda words: (words, ())
    # Given words that begin with no base argument: the whole command, if they are this op's.
    with_base_arg: Callable[[Sequence[str]], list[str] | None] = lambda words: None


def left_out(what: str, assumed: str, applies: Callable[[Logged], bool] = lambda line: True) -> Repair:
    return lambda line: [f"the log leaves out {what}; assumed {assumed}"] * applies(line)


def as_the_driver_names(base_arg: str) -> str:
    return re.sub(r"b?f16$", "bfp16", base_arg.removesuffix("fp32"))


def respelt(names: Mapping[str, str]) -> Repair:
    """The driver takes neither the logger's types, nor its braces, nor these flags. An empty name drops one."""

    def repair(line: Logged) -> list[str]:
        logged = str(line)
        line.base_arg = as_the_driver_names(line.base_arg)
        pairs = ((names.get(flag, flag), re.sub(r"[{}]", "", value.replace(",", "x"))) for flag, value in line.pairs)
        line.pairs = [(flag, value) for flag, value in pairs if flag]
        return ["the driver cannot read this op's lines as they are logged; respelt it"] * (str(line) != logged)

    return repair


def rounded(*flags: str, factors: Sequence[str] = ()) -> Repair:
    """The logger prints six digits, or six decimals. One of the `factors` that shows as 0 may have been small."""

    def repair(line: Logged) -> Iterator[str]:
        for flag in flags:
            mantissa = (text := line.value(flag) or "").partition("e")[0]
            digits, decimals = len(re.sub(r"\D", "", mantissa).strip("0")), re.search(r"\.\d{5}[1-9]$", mantissa)
            if digits >= 6 or decimals or (flag in factors and text.lstrip("-") == "0.000000"):
                yield f"the log has only six digits of {flag}, so {text} may be rounded"

    return repair


def cut_off(sign: str) -> UsageError:
    return UsageError(f"this logged line was cut off or mixed with other output: {sign}")
