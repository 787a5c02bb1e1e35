"""An executor runs one entry after another on one device."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from mdriver.base import digests
from mdriver.base.errors import MdriverError, RunError
from mdriver.batch.command_session import shrunk_in_worker
from mdriver.batch.entries import Entry
from mdriver.commands.lib.options import Options
from mdriver.commands.lib.request import Request
from mdriver.harness.record import Origin, Record
from mdriver.providers.provider import Provider
from mdriver.session.runner import CancelCheck
from mdriver.session.session import Session, setup_for

Deliver = Callable[[Record], None]
_PAUSES_S = (0.5, 3.0)


class Executor(Protocol):
    origin: Origin

    def revive(self) -> None:
        """Raises if an earlier entry has left the device beyond a fresh worker's help."""

    def run(self, entry: Entry, title: str | None) -> Iterator[Record]:
        """Whatever goes wrong is in a record. With a title, a terminal shows progress."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class ExecutorSetup:
    """Picklable, for a cluster."""

    options: Options
    providers: tuple[Provider, ...] = ()
    driver: Path | None = None  # an installed MIOpenDriver, which then runs everything
    folder: Path | None = None  # where relative paths start, if not in this process's own

    def sharing(self, executors: int, **options: Any) -> "ExecutorSetup":
        """For one of so many on a host."""
        threads = max(1, self.options.thread_count // executors)
        return replace(self, options=replace(self.options, **options, threads=threads))

    def open(self, check_cancelled: CancelCheck = lambda: None) -> Executor:
        if self.driver:
            from mdriver.batch.driver.executor import DriverExecutor

            return DriverExecutor(self.driver, self.options.device, self.folder, check_cancelled)
        return _SessionExecutor(self, check_cancelled)


def revive_with_retries(executor: Executor) -> None:
    """A GPU can take some seconds to reset."""
    for pause_s in _PAUSES_S:
        with contextlib.suppress(MdriverError):
            return executor.revive()
        time.sleep(pause_s)
    return executor.revive()


def no_device_left(error: MdriverError) -> RunError:
    """What has not run gets no record, so that it is not taken for finished."""
    return RunError(f"no device is left to run the rest ({error}); with --json FILE, --resume carries on")


class _SessionExecutor:
    def __init__(self, setup: ExecutorSetup, check_cancelled: CancelCheck) -> None:
        self._setup, self._check_cancelled = setup, check_cancelled
        self._session = session = Session(setup_for(setup.options, setup.providers, setup.folder), check_cancelled)
        session.origin.versions["build"] = digests.of_mdriver()  # which a single command is spared
        self.origin, self.revive, self.close = session.origin, session.revive, session.close

    def run(self, entry: Entry, title: str | None) -> Iterator[Record]:
        assert isinstance(entry.request, Request)
        options, folder = self._setup.options, self._setup.folder
        for item in entry.items:
            for job, record in self._session.run(item.job, title, skipped={record.solver for record in item.stored}):
                record = entry.annotated(entry.request.annotated(job, record), item)
                yield from shrunk_in_worker(self._session, job, record, options, folder, title, self._check_cancelled)
