"""A wait for something outside this process: it is announced on stderr once it is no longer short, and it ends."""

import contextlib
import sys
import time
from collections.abc import Callable

from mdriver.base.errors import RunError

QUIET_S = 1.0


class Wait:
    def __init__(
        self, subject: Callable[[], str], limit_s: float, hint: str = "", quiet_s: float | None = None
    ) -> None:
        """`subject` says what is waited for, and is asked only if need be."""
        self._subject, self._limit_s, self._hint = subject, limit_s, hint
        self._quiet_s = QUIET_S if quiet_s is None else quiet_s
        self._start, self._announced = time.monotonic(), False

    def is_over(self) -> bool:
        """To be called again and again meanwhile."""
        waited_s = time.monotonic() - self._start
        if self._quiet_s < waited_s < self._limit_s and not self._announced:
            self._announced = True
            bound = f", for at most {self._limit_s:g} s" * (self._limit_s < float("inf"))
            with contextlib.suppress(OSError, AttributeError):  # stderr may be closed
                print(f"note: waiting for {self._subject()}{bound}", file=sys.stderr, flush=True)
        return waited_s >= self._limit_s

    def check(self) -> None:
        """Likewise, and raises once it is over."""
        if self.is_over():
            hint = f"; {self._hint}" * bool(self._hint)
            raise RunError(f"timed out after {self._limit_s:g} s of waiting for {self._subject()}{hint}")
