"""What a device is doing, in a form that another process can read while this one hangs, or after it has died."""

import ctypes
from collections.abc import Collection

_NAME_BYTES = 1024


class Watch(ctypes.Structure):
    _fields_ = (
        ("waiting_since", ctypes.c_double),  # by time.monotonic; 0 while the host is not waiting for the device
        ("_suspects", ctypes.c_char * _NAME_BYTES),
    )

    def note(self, kernels: Collection[str]) -> None:
        """The kernels that were launched and are not known to have ended."""
        self._suspects = f"kernel {' or '.join(kernels)}".encode()[:_NAME_BYTES] if kernels else b""

    def blame(self, what_happened: str) -> str:
        suspects = self._suspects.decode(errors="replace")
        return f"{suspects}: {what_happened}" if suspects else what_happened
