"""What a device is doing, in a form that another process can read while this one hangs, or after it has died."""

import ctypes
import threading
import time
from collections.abc import Callable, Collection
from typing import TypeVar

from mdriver.base.errors import KernelError, RunError

_NAME_BYTES = 1024
R = TypeVar("R")


class Activity(ctypes.Structure):
    _fields_ = (
        ("waiting_since", ctypes.c_double),  # by time.monotonic; 0 while the host is not waiting for the device
        ("_suspects", ctypes.c_char * _NAME_BYTES),
    )

    def note(self, kernels: Collection[str]) -> None:
        self._suspects = f"kernel {' or '.join(kernels)}".encode()[:_NAME_BYTES] if kernels else b""

    def blame(self, what_happened: str) -> str:
        suspects = self._suspects.decode(errors="replace")
        return f"{suspects}: {what_happened}" if suspects else what_happened


class Watchdog:
    """Keeps an `Activity` up to date."""

    def __init__(self) -> None:
        self.activity = Activity()  # a worker replaces it by one in shared memory
        self.in_flight: dict[str, None] = {}  # the kernels that were launched and are not known to have ended
        self.compiling_s = 0.0  # which a call that compiles gets on top of the time-out
        self._waiting, self._grace_s, self._lock = 0, 0.0, threading.Lock()

    def suspect(self, *kernels: str) -> None:
        """Until `clear`, any mishap is put down to these."""
        self.in_flight.update(dict.fromkeys(kernels))
        self.activity.note(self.in_flight)

    def clear(self) -> None:
        self.in_flight.clear()
        self.activity.note(())

    def watch(self, call: Callable[[], R], kernels: Collection[str] = (), compiles: bool = False) -> R:
        """For a call that may wait for a kernel, or be the one to learn of its failure."""
        if kernels:
            self.suspect(*kernels)
        outer_s, self._grace_s = self._grace_s, self.compiling_s if compiles else self._grace_s
        self.count_waiting(+1)
        try:
            return call()
        except KernelError:
            raise
        except RunError as error:
            raise KernelError(self.activity.blame(str(error))) from error
        finally:
            self._grace_s = outer_s
            self.count_waiting(-1)

    def count_waiting(self, change: int) -> None:
        with self._lock:
            self._waiting += change
            self.activity.waiting_since = time.monotonic() + self._grace_s if self._waiting else 0
