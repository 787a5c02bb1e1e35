"""What runs inside a Dask worker: one lane, which stays open from one task to the next."""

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
from mdriver.batch.lanes import Lane, LaneSetup, revive_patiently
from mdriver.harness.record import Record
from mdriver.session.runner import Cancelled

_IDLE_S = 3.0  # then the device is let go, as the batch may have been killed


class Batch(NamedTuple):
    name: str
    version: str  # of mdriver
    setup: LaneSetup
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
        self._lane: Lane | MdriverError | None = None
        self._is_wanted: Callable[[], bool] = lambda: True
        self._idle = threading.Timer(0, self.close)

    def use(self, batch: Batch, work: Callable[[Lane], Any], is_wanted: Callable[[], bool] = lambda: True) -> Any:
        self._idle.cancel()
        self._is_wanted = lambda: is_wanted() and self.ended != batch.name
        try:
            return work(self._lane_for(batch))
        finally:
            self._is_wanted = lambda: True
            self._idle = threading.Timer(_IDLE_S, self.thread.submit, [self.close])
            self._idle.daemon = True
            self._idle.start()

    def _lane_for(self, batch: Batch) -> Lane:
        if self._batch != batch.name:
            self.close()
        self._batch = batch.name
        if isinstance(self._lane, MdriverError):
            raise self._lane
        try:
            if batch.version != __version__:
                raise RunError(f"it has mdriver {__version__}, and the batch {batch.version}")
            options = batch.setup.options
            sharers = 1 if options["threads"] else batch.sharers.get(cores(), 1)
            backend = options["backend"] or os.environ.get("MDRIVER_BACKEND", "").lower() or None
            self._lane = self._lane or batch.setup.sharing(sharers, backend=backend).open(self._heed)
            revive_patiently(self._lane)
        except MdriverError as error:
            self.close()
            self._lane = error
            raise
        return self._lane

    def _heed(self) -> None:
        if not self._is_wanted():
            raise Cancelled

    def close(self) -> None:
        lane, self._lane = self._lane, None
        if lane and not isinstance(lane, MdriverError):
            lane.close()


_RESIDENT = _Resident()


def cores() -> str:
    """Equal for workers that a batch system has not given cores of their own."""
    return f"{platform.node()} {sorted(os.sched_getaffinity(0))}"


async def open_device(batch: bytes) -> bytes:
    opening = _RESIDENT.thread.submit(_RESIDENT.use, pickle.loads(batch), lambda lane: lane.blank)
    return pickle.dumps(await asyncio.wrap_future(opening))


def run_entry(pickled: bytes, batch: bytes) -> bytes:
    from distributed import get_worker

    entry: Entry = pickle.loads(pickled)
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def run(lane: Lane) -> list[Record]:
        return [replace(record, node=platform.node()) for record in lane.run(entry, None)]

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
