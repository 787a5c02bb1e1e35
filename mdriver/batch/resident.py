"""What runs inside a Dask worker: one executor, which stays open from one task to the next."""

import asyncio
import os
import pickle
import platform
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

from mdriver import __version__
from mdriver.base.errors import MdriverError, RunError
from mdriver.batch.entries import Entry
from mdriver.batch.executors import Executor, ExecutorSetup, revive_with_retries
from mdriver.harness.record import Record
from mdriver.runtime.backends import BACKEND_VARIABLE
from mdriver.session.runner import Cancelled

_IDLE_S = 3.0  # then the device is let go, as the batch may have been killed


class Batch(NamedTuple):
    name: str
    version: str  # of mdriver
    setup: ExecutorSetup
    sharers: dict[str, int]  # how many workers there are on the same cores


class Unusable(NamedTuple):
    worker: str
    error: MdriverError


class _Resident:
    def __init__(self) -> None:
        # A single one, however many the worker has: it has one device, and our own worker dies with its thread.
        self.thread = ThreadPoolExecutor(1)
        self.ended: str | None = None
        self._batch: str | None = None
        self._executor: Executor | MdriverError | None = None
        self._is_wanted: Callable[[], bool] = lambda: True
        self._idle = threading.Timer(0, self.close)

    def use(self, batch: Batch, work: Callable[[Executor], Any], is_wanted: Callable[[], bool] = lambda: True) -> Any:
        self._idle.cancel()
        self._is_wanted = lambda: is_wanted() and self.ended != batch.name
        try:
            return work(self._executor_for(batch))
        finally:
            self._is_wanted = lambda: True
            self._idle = threading.Timer(_IDLE_S, self.thread.submit, [self.close])
            self._idle.daemon = True
            self._idle.start()

    def _executor_for(self, batch: Batch) -> Executor:
        if self._batch != batch.name:
            self.close()
        self._batch = batch.name
        if isinstance(self._executor, MdriverError):
            raise self._executor
        try:
            if batch.version != __version__:
                raise RunError(f"it has mdriver {__version__}, and the batch {batch.version}")
            options = batch.setup.options
            sharers = 1 if options.threads else batch.sharers.get(cores(), 1)
            backend = options.backend or os.environ.get(BACKEND_VARIABLE, "").lower() or None
            self._executor = self._executor or batch.setup.sharing(sharers, backend=backend).open(self._check_cancelled)
            revive_with_retries(self._executor)
        except MdriverError as error:
            self.close()
            self._executor = error
            raise
        return self._executor

    def _check_cancelled(self) -> None:
        if not self._is_wanted():
            raise Cancelled

    def close(self) -> None:
        executor, self._executor = self._executor, None
        if executor and not isinstance(executor, MdriverError):
            executor.close()


_RESIDENT = _Resident()


def cores() -> str:
    """Equal for workers that a batch system has not given cores of their own."""
    return f"{platform.node()} {sorted(os.sched_getaffinity(0))}"


async def open_device(batch: bytes) -> bytes:
    opening = _RESIDENT.thread.submit(_RESIDENT.use, pickle.loads(batch), lambda executor: executor.origin)
    return pickle.dumps(await asyncio.wrap_future(opening))


def run_entry(pickled: bytes, batch: bytes) -> bytes:
    from distributed import get_worker

    entry: Entry = pickle.loads(pickled)
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def run(executor: Executor) -> list[Record]:
        return [replace(record, node=platform.node()) for record in executor.run(entry, None)]

    try:
        running = _RESIDENT.thread.submit(_RESIDENT.use, pickle.loads(batch), run, lambda: task.state != "cancelled")
        return pickle.dumps(running.result())
    except MdriverError as error:
        return pickle.dumps(Unusable(worker.address, error))
    except Cancelled:
        return b""


async def end_batch(name: str) -> None:
    _RESIDENT.ended = name
    await asyncio.wrap_future(_RESIDENT.thread.submit(_RESIDENT.close))
