"""What can go wrong, and the record status and exit code that each stands for."""

import difflib
import traceback
from collections.abc import Iterable

# In order of rank: among several results, the first one present decides the exit code.
EXIT_CODES = {"failed": 1, "crashed": 4, "invalid": 2, "unsupported": 3}


class MdriverError(Exception):
    """Its text is shown to the user as it is."""

    status: str


class UsageError(MdriverError):
    status = "invalid"


class UnsupportedError(MdriverError):
    status = "unsupported"


class RunError(MdriverError):
    status = "crashed"


class KernelError(RunError):
    """Its text begins with the kernel that was running."""


class StrayAccessError(KernelError):
    """A kernel touched memory that is not mapped, at a known address."""

    def __init__(self, message: str, address: int) -> None:
        super().__init__(message)
        self.address = address

    def __reduce__(self) -> tuple[type, tuple[str, int]]:
        return StrayAccessError, (str(self), self.address)


def explained(error: Exception) -> MdriverError:
    """Any exception that is being handled, as one to show to the user."""
    if isinstance(error, MdriverError):
        return error
    if isinstance(error, MemoryError):
        return RunError("the host ran out of memory")
    return RunError(f"this is a fault in mdriver; please report it\n{traceback.format_exc().rstrip()}")


def exit_code(statuses: Iterable[str]) -> int:
    present = set(statuses)
    return next((code for status, code in EXIT_CODES.items() if status in present), 0)


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, if any is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f"; did you mean {by_lower_case[nearest[0]]}?" if nearest else ""


def size_text(count: int) -> str:
    for unit, shift in (("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if count >> shift:
            return f"{count / (1 << shift):.1f} {unit}"
    return f"{count} bytes"
