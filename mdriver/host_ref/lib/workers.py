"""Threads for chunked NumPy work, with a bounded number of results alive at a time."""

import ctypes
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _keep_freed_memory() -> None:
    """glibc would hand each chunk's arrays back to the system; faulting them in again takes longer than the sums."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        mallopt(_M_TRIM_THRESHOLD, 32 << 20)


class Workers:
    def __init__(self, count: int) -> None:
        _keep_freed_memory()
        self.count = count
        self._thread = threading.local()
        self._pool = ThreadPoolExecutor(count, initializer=self._start_thread)

    def _start_thread(self) -> None:
        self._thread.is_worker = True
        np.seterr(all="ignore")  # wrong results hold NaN and infinities, and are reported as such

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results come in order, so that sums of them repeat. Called from a worker, it stays on that thread."""
        if getattr(self._thread, "is_worker", False):
            yield from map(function, items)
            return
        running: deque[Future[Result]] = deque()
        try:
            for item in items:
                running.append(self._pool.submit(function, item))
                if len(running) > 2 * self.count:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            wait(running)  # after an error too: they read memory that is about to be freed

    def run(self, function: Callable[[Item], object], items: Iterable[Item]) -> None:
        deque(self.map(function, items), maxlen=0)

    def share(self, visit: Callable[[Item], object], items: Iterable[Item], count: int) -> None:
        """For items whose visits call `map` in turn."""
        if count >= 2 * self.count:
            self.run(visit, items)
        else:  # too few to go round: the threads share each one's parts instead
            for item in items:
                visit(item)

    def close(self) -> None:
        self._pool.shutdown()
