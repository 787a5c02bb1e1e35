"""A lane runs one entry after another on one device."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from mdriver.base.errors import MdriverError, RunError
from mdriver.batch.entries import Entry
from mdriver.commands.lib.options import Options
from mdriver.commands.lib.request import Request, thread_count
from mdriver.harness.record import Record
from mdriver.harness.settings import Job
from mdriver.session.runner import Heed
from mdriver.session.session import Session

Deliver = Callable[[Record], None]
_PAUSES_S = (0.5, 3.0)


class Lane(Protocol):
    blank: Record  # what each of its records says of the device

    def revive(self) -> None:
        """Raises if an earlier entry has left the device beyond a fresh worker's help."""

    def run(self, entry: Entry, title: str | None) -> Iterator[Record]:
        """Whatever goes wrong is in a record. With a title, a terminal shows progress."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class LaneSetup:
    """Picklable, for a cluster."""

    options: Options
    peer: bool
    folder: Path | None = None  # where relative paths start, if not in this process's own

    def sharing(self, lanes: int, **options: object) -> "LaneSetup":
        """For one of so many lanes on a host."""
        return replace(
            self, options={**self.options, **options, "threads": max(1, thread_count(self.options) // lanes)}
        )

    def open(self, heed: Heed = lambda: None) -> Lane:
        if self.options["driver"]:
            from mdriver.batch.driver.lane import DriverLane

            return DriverLane(self.options, self.folder, heed)
        return _OwnLane(Session(self.options, self.peer, self.folder, heed), thread_count(self.options))


def revive_patiently(lane: Lane) -> None:
    """A GPU can take some seconds to reset."""
    for pause_s in _PAUSES_S:
        with contextlib.suppress(MdriverError):
            return lane.revive()
        time.sleep(pause_s)
    return lane.revive()


def no_device_left(error: MdriverError) -> RunError:
    """What has not run gets no record, so that it is not taken for finished."""
    return RunError(f"no device is left to run the rest ({error}); with --json FILE, --resume carries on")


class _OwnLane:
    def __init__(self, session: Session, threads: int) -> None:
        self._session, self._threads = session, threads
        self.blank, self.revive, self.close = session.blank, session.revive, session.close

    def run(self, entry: Entry, title: str | None) -> Iterator[Record]:
        assert isinstance(entry.request, Request)
        for one in entry.passes:
            job = Job(one.job.problem, replace(one.job.settings, threads=self._threads))
            for record in self._session.run(entry.request, job, title, skipped={r.solver for r in one.stored}):
                yield entry.sign(record, one)
