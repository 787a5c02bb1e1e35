"""Runs lines, and keeps what each run showed."""

import enum
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from mdriver.base.status import Status
from mdriver.harness.record import Record
from mdriver.shrink.failure import Failure
from mdriver.shrink.line import Line
from mdriver.shrink.space import Space


class Trials(Protocol):
    """Who runs the lines: a worker, or an installed MIOpenDriver."""

    def run(self, line: Line) -> Record:
        """The record of the pass that is being shrunk. Its `reproduce` is this very line, for a shell."""

    def renew(self) -> None:
        """The next run starts in a new process."""


class Verdict(enum.Enum):
    """The most telling first."""

    FAILS = enum.auto()  # in the same way
    FAILS_OTHERWISE = enum.auto()
    PASSES = enum.auto()
    REFUSED = enum.auto()  # which is no evidence


@dataclass(frozen=True)
class Observation:
    line: Line
    verdict: Verdict
    record: Record
    seconds: float
    in_new_process: bool


class Evidence:
    def __init__(self, failure: Failure, space: Space, trials: Trials, check_time: Callable[[], None]) -> None:
        self._failure, self._space, self._trials, self._check_time = failure, space, trials, check_time
        self._seen: dict[object, list[Observation]] = defaultdict(list)
        self.tries = 1  # before a line counts as passing
        self.isolated = False  # whether each run gets a new process
        self.runs = 0
        self._process_is_new = True

    def verdict(self, line: Line) -> Verdict:
        """It runs only if that is not known yet."""
        self._check_time()
        while not (known := self.telling(line)) or (
            known.verdict is Verdict.PASSES and len(self.of(line)) < self.tries
        ):
            self.run(line)
        return known.verdict

    def renew(self) -> None:
        self._trials.renew()
        self._process_is_new = True

    def run(self, line: Line) -> Verdict:
        self._check_time()
        if self.isolated:
            self.renew()
        start = time.monotonic()
        record = self._trials.run(self._space.tidy(line))
        verdict = self._verdict_on(record)
        self.runs += verdict is not Verdict.REFUSED
        seen = Observation(line, verdict, record, time.monotonic() - start, self._process_is_new)
        self._process_is_new = False
        self._seen[self._space.key(line)].append(seen)
        return verdict

    def _verdict_on(self, record: Record) -> Verdict:
        if failure := Failure.of(record):
            return Verdict.FAILS if self._failure.recurs_as(failure) else Verdict.FAILS_OTHERWISE
        unjudged = record.status is Status.UNVERIFIED and bool(self._failure.wrong)
        return Verdict.PASSES if record.status.ok and not unjudged else Verdict.REFUSED

    def of(self, line: Line) -> list[Observation]:
        return self._seen.get(self._space.key(line), [])

    def telling(self, line: Line) -> Observation | None:
        return min(self.of(line), key=lambda one: one.verdict.value, default=None)

    def lines(self) -> Iterator[Line]:
        return (seen[0].line for seen in self._seen.values())

    def forget(self, *lines: Line) -> None:
        for line in lines:
            self._seen.pop(self._space.key(line), None)
