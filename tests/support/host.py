"""Advice to Linux that makes a parallel run cheaper. Either may be refused."""

import contextlib
import mmap
import os

from mdriver.base.errors import RunError
from mdriver.runtime.zig import Zig


def switch_threads_less_often():
    """A thread that wakes then waits its turn, rather than evict one that holds the GIL. Children inherit this."""
    with contextlib.suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def cache_the_compiler_in_large_pages():
    """Each kernel starts it twice, and mapping it in small ones takes up to a tenth of a compile."""
    with contextlib.suppress(OSError, RunError), Zig().clang[0].open("rb") as file:
        os.fsync(file)  # only what is on the disk can leave the cache
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as pages:
            pages.madvise(mmap.MADV_HUGEPAGE)
            pages[:: 2 << 20]  # reads it again
