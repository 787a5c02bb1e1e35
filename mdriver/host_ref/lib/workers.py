"""Threads for chunked NumPy work, with a bounded number of results alive at a time."""

import ctypes
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _keep_freed_memory() -> None:
    """glibc would hand each chunk's arrays back to the system; faulting them in again takes longer than the sums."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)


class Workers:
    def __init__(self, count: int) -> None:
        _keep_freed_memory()
        self.count = count
        self._thread = threading.local()
        self._threads: list[threading.Thread] = []
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[Any], object], Any] | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._unfinished = 0  # tasks
        self._inner_maps = 0  # that workers are in the middle of

    def _serve(self) -> None:
        self._thread.is_worker = True
        np.seterr(all="ignore")  # wrong results hold NaN and infinities, and are reported as such
        np.setbufsize(1024)  # or NumPy would copy what is broadcast along rows of some thousands of elements
        while task := self._tasks.get():
            self._do(*task)
            del task  # and its result with it

    def _do(self, future: Future[Result], function: Callable[[Item], Result], item: Item) -> None:
        try:
            future.set_result(function(item))
        except BaseException as error:
            future.set_exception(error)
        with self._lock:
            self._unfinished -= 1

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results come in order, so that sums of them repeat. A worker does the items itself, with any idle ones."""
        inner = getattr(self._thread, "is_worker", False)
        running: deque[Future[Result]] = deque()
        with self._lock:
            self._inner_maps += inner
        try:
            for item in items:
                if future := self._submit(function, item, only_if_idle=inner):
                    running.append(future)
                elif running:
                    running.append(_finished(function(item)))
                else:
                    yield function(item)
                most = 2 * self.count // (self._inner_maps if inner else 1)
                while running and (len(running) > most or running[0].done()):
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            with self._lock:
                self._inner_maps -= inner
            if running:
                wait(running)  # after an error too: they read memory that is about to be freed

    def _submit(self, function: Callable[[Item], Result], item: Item, only_if_idle: bool) -> Future[Result] | None:
        """A worker may wait only for a task that has a thread, or all of them could wait for ever."""
        with self._lock:
            if only_if_idle and self._unfinished >= self.count:
                return None
            if len(self._threads) <= self._unfinished < self.count:
                thread = threading.Thread(target=self._serve, daemon=True)
                thread.start()
                self._threads.append(thread)
            self._unfinished += 1
            future: Future[Result] = Future()
            self._tasks.put((future, function, item))
        return future

    def run(self, function: Callable[[Item], object], items: Iterable[Item]) -> None:
        deque(self.map(function, items), maxlen=0)

    def share(self, visit: Callable[[Item], object], items: Iterable[Item], count: int) -> None:
        """For items whose visits call `map` in turn."""
        if count > 1:
            self.run(visit, items)
        else:  # from here its parts can be queued ahead
            for item in items:
                visit(item)

    def close(self) -> None:
        for _ in self._threads:
            self._tasks.put(None)
        for thread in self._threads:
            thread.join()


def _finished(result: Result) -> Future[Result]:
    future: Future[Result] = Future()
    future.set_result(result)
    return future
