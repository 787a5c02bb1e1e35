"""A line of MIOpen's logger, and how an op says what such lines have and lack. docs/logs.md has the rules."""

from collections.abc import Callable, Iterable, Sequence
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

    def add(self, flags: str) -> None:
        self.pairs += pairs_of(flags.split())

    @property
    def has_oldest_prefix(self) -> bool:
        """Those name the library's function, and leave the direction to that name."""
        return self.function.startswith("miopen")


@dataclass(frozen=True)
class LogForm:
    # Flags that every whole line has, in any release and spelling. A line without one of them was cut off.
    usual_flags: str = ""
    further_flags: Callable[[Logged], str] = lambda line: ""  # likewise, given what else the line has
    repairs: Sequence[Callable[[Logged], Iterable[str]]] = ()  # each changes the line, and says what it did
    # Given words that begin with no base argument: the whole command, if they are this op's.
    with_base_arg: Callable[[Sequence[str]], list[str] | None] = lambda words: None


def cut_off(sign: str) -> UsageError:
    return UsageError(f"this logged line was cut off or mixed with other output: {sign}")
