"""How an op says what `--driver` must know of the original's ways with it. docs/driver.md has the reasons."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

LAST_CALL = "the driver prints the time of its last call, not an average"


@dataclass(frozen=True)
class DriverForm:
    timing_flags: str = "-t 1"
    time_note: str = ""  # if its time is no average
    mean_is_wrong: bool = False  # so its minimum is taken
    verifies_one_call: Callable[[Any], bool] = lambda problem: False  # further ones spoil its check
    newer_passes: tuple[str, ...] = ()  # which an older release leaves out in silence
    # A problem's command, as releases take it that refuse the canonical one.
    spellings: Callable[[Any], Iterable[str]] = lambda problem: ()
