"""Buffers that lie far apart, so that even a wild index lands in no other, and the nearest one is the one meant."""

import ctypes
import mmap
import os
import threading
from collections.abc import Callable

from mdriver.base.errors import RunError, size_text

_FIRST, _SLOTS = 32 << 40, 128  # a part of the address space that Linux itself does not hand out
_PITCH = (256 << 30) + (34 << 20)  # no power of two, or all buffers would compete for the same sets of the TLB
_FAILED = ctypes.c_void_p(-1).value
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)
_taken: set[int] = set()
_lock = threading.Lock()


def map_pages(size: int, is_buffer: bool) -> tuple[int, Callable[[], None]]:
    """Their address, and what unmaps them. The slot is only a wish, and any buffers beyond the last go anywhere."""
    with _lock:
        slots = range(_FIRST, _FIRST + _SLOTS * _PITCH * is_buffer, _PITCH)
        slot = next((slot for slot in slots if slot not in _taken), None)
        address = _libc.mmap(slot, size, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
        if address == _FAILED:
            raise RunError(f"cannot allocate {size_text(size)}: {os.strerror(ctypes.get_errno())}")
        _taken.add(address)
    pages = ctypes.c_void_p(address), ctypes.c_size_t(size)
    _libc.madvise(*pages, mmap.MADV_HUGEPAGE if is_buffer else mmap.MADV_NOHUGEPAGE)  # only advice: it may be refused

    def unmap() -> None:
        _libc.munmap(*pages)
        _taken.discard(address)

    return address, unmap
