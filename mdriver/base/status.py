"""How a run can end, and the exit code that stands for that."""

import enum
from collections.abc import Iterable


class StrEnum(str, enum.Enum):
    """Python 3.11's: a member prints, and goes into JSON, as its value."""

    def __str__(self) -> str:
        return str(self.value)


class Status(StrEnum):
    PASSED = "passed"
    UNVERIFIED = "unverified"
    FAILED = "failed"
    CRASHED = "crashed"
    INVALID = "invalid"
    UNSUPPORTED = "unsupported"
    INCOMPLETE = "incomplete"  # never stored: in a report it stands for what a dead job did not write

    @property
    def ok(self) -> bool:
        """It ran, and is not known to be wrong."""
        return self in (Status.PASSED, Status.UNVERIFIED)

    @property
    def stopped(self) -> bool:
        """It ended without a verdict."""
        return self in (Status.CRASHED, Status.INVALID, Status.UNSUPPORTED)

    @property
    def needs_reproducing(self) -> bool:
        return self in (Status.FAILED, Status.CRASHED)

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES.get(self, 0)


# In order of rank: among several results, the first one present decides the exit code.
_EXIT_CODES = {Status.FAILED: 1, Status.CRASHED: 4, Status.INVALID: 2, Status.UNSUPPORTED: 3}


def exit_code(statuses: Iterable[Status]) -> int:
    present = set(statuses)
    return next((code for status, code in _EXIT_CODES.items() if status in present), 0)
