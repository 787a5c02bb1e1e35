"""A launch as executor.cpp reads it, and the failure that it writes back."""

import ctypes
import signal

from mdriver.base.errors import KernelError, StrayAccessError

_DIVERGED = -1
_STOPS = ("returned", "is at the barrier on line {}", "is at the shuffle on line {}")


class _Position(ctypes.Structure):
    _fields_ = (("thread", ctypes.c_uint), ("stop", ctypes.c_int), ("line", ctypes.c_int))

    def __str__(self) -> str:
        return f"thread {self.thread} {_STOPS[self.stop].format(self.line)}"


class Job(ctypes.Structure):
    _fields_ = (
        ("entry", ctypes.c_void_p),
        ("storage", ctypes.c_void_p),
        ("arguments", ctypes.c_void_p),
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("blocks", ctypes.c_uint),
        ("threads", ctypes.c_uint),
        ("wave", ctypes.c_uint),
        ("shared_bytes", ctypes.c_uint),
        ("shuffle_seed", ctypes.c_uint),
        ("shared_poison", ctypes.c_uint),
        ("next_block", ctypes.c_uint),
        ("failure", ctypes.c_int),
        ("failed_block", ctypes.c_uint),
        ("address", ctypes.c_size_t),
        ("first", _Position),
        ("second", _Position),
    )

    def raise_on_failure(self, kernel: str) -> None:
        if not self.failure:
            return
        where = f"kernel {kernel}, block {self.failed_block}"
        if self.failure == _DIVERGED:
            raise KernelError(f"{where}: {self.first}, but {self.second}")
        if self.failure == signal.SIGSEGV:
            raise StrayAccessError(f"{where}: stray or misaligned access (address {self.address:#x})", self.address)
        if self.failure == signal.SIGILL:
            raise KernelError(f"{where}: trapped (an array index out of range, or a wait that timed out)")
        raise KernelError(f"{where}: {signal.Signals(self.failure).name}")
