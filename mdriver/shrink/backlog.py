"""A single command shrinks once all its passes have run, so that its text ends with the smaller lines."""

from collections import deque
from collections.abc import Callable, Iterator

from mdriver.base.status import Status
from mdriver.harness.job import Job
from mdriver.harness.record import Record
from mdriver.shrink import wants_shrinking
from mdriver.shrink.text import shrunk_lines


class Backlog:
    """Delivers every record, in order. Those from the first failure on wait for the search, or for its end."""

    def __init__(self, deliver: Callable[[Record], None]) -> None:
        self._deliver = deliver
        self._waiting: deque[tuple[Job, Record]] = deque()
        self._idle_note: str | None = None

    def __enter__(self) -> "Backlog":
        return self

    def __exit__(self, *exception: object) -> None:
        while self._waiting:
            self._deliver(self._waiting.popleft()[1])

    def add(self, job: Job, record: Record) -> None:
        if self._waiting or wants_shrinking(job, record):
            self._waiting.append((job, record))
            return
        self._deliver(record)
        if job.shrink_limit_s is not None and record.status.ok:
            unverified = ", and without verification it can find only a crash" * (record.status is Status.UNVERIFIED)
            self._idle_note = f"Note: --shrink has nothing to shrink{unverified}."

    def shrink(self, with_shrunk: Callable[[Job, Record], Iterator[Record]], say: Callable[..., None]) -> None:
        if self._idle_note and not self._waiting:
            say(self._idle_note)
        while self._waiting:
            job, before = self._waiting[0]
            for record in with_shrunk(job, before):
                self._waiting.popleft()
                self._deliver(record)
                say(*record.notes[len(before.notes) :], *shrunk_lines(record))
