"""Shrinks one record's failure, within the time limit."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol

from mdriver.base.errors import explained
from mdriver.base.progress import Progress
from mdriver.base.progress_bar import progress_bar
from mdriver.harness.job import Job
from mdriver.harness.record import Record, Shrunk
from mdriver.ops import op_named
from mdriver.session.runner import CancelCheck, Cancelled
from mdriver.shrink import wants_shrinking
from mdriver.shrink.evidence import Trials
from mdriver.shrink.failure import Failure
from mdriver.shrink.line import Line
from mdriver.shrink.search import Search
from mdriver.shrink.space import Space


class Runner(Trials, Protocol):
    usual: Line  # that failed, with its solver named

    def cheap(self, failure: Failure) -> Line:
        """That line, with the least effort that may show the failure."""

    def close(self) -> None: ...


class _OutOfTime(Cancelled):
    pass


def with_shrunk(
    job: Job,
    record: Record,
    open_runner: Callable[[CancelCheck], Runner],
    title: str | None = "",
    check_cancelled: CancelCheck = lambda: None,
) -> Iterator[Record]:
    """Yields the record once. After Ctrl-C it does so with the best line so far, and then raises."""
    if not wants_shrinking(job, record):
        yield record
    elif not job.problem.pass_name:
        yield _noting(record, "mdriver does not know which of this command's flags are sizes")
    elif not (failure := Failure.of(record)):
        yield _noting(record, "the cause lies in the machine's state, and not in the problem")
    else:
        shrinking = _Shrinking(job, record, failure, check_cancelled)
        try:
            with progress_bar(title) as progress:
                shrinking.run(open_runner, progress)
        except _OutOfTime:
            yield shrinking.record(f"the time limit of {job.shrink_limit_s:g} s ran out (--shrink-limit sets it)")
        except Exception as error:  # the failure's own record must not be lost
            yield shrinking.record(f"the search could not go on ({explained(error)})")
        except (KeyboardInterrupt, Cancelled):
            yield shrinking.record("the search was interrupted")
            raise
        else:
            yield shrinking.record()


def _noting(record: Record, why: str) -> Record:
    return replace(record, notes=[*record.notes, f"Note: --shrink has nothing to go by, as {why}."])


class _Shrinking:
    def __init__(self, job: Job, record: Record, failure: Failure, check_cancelled: CancelCheck) -> None:
        self._job, self._record, self._failure, self._check_cancelled = job, record, failure, check_cancelled
        self._search: Search | None = None

    def run(self, open_runner: Callable[[CancelCheck], Runner], progress: Progress) -> None:
        job, start, limit_s = self._job, time.monotonic(), self._job.shrink_limit_s or 0

        def check_time() -> None:
            self._check_cancelled()
            if (spent_s := time.monotonic() - start) > limit_s:
                raise _OutOfTime
            progress(self._stage(), int(spent_s), int(limit_s) if limit_s < 1e9 else 0)

        runner = open_runner(check_time)
        try:
            variables = {**job.exported, **job.environment}
            self._space = Space(op_named(job.problem.op), runner.usual, job.problem.pass_name, variables)
            cheap = runner.cheap(self._failure)
            self._search = Search(runner.usual, cheap, self._failure, self._space, runner, limit_s, check_time)
            self._search.run()
        finally:
            with contextlib.suppress(_OutOfTime):
                runner.close()

    def _stage(self) -> str:
        if not (self._search and (line := self._search.line)):
            return "shrinking"
        return f"shrinking, run {self._search.runs + 1}: fails with {self._space.elements(line)} elements"

    def record(self, cut_short: str = "") -> Record:
        search, original = self._search, self._record.reproduce or self._record.command
        command, runs = (search.command, search.runs) if search else (None, 0)
        findings = list(search.findings()) if search else []
        if cut_short:
            findings.append(f"{cut_short}, so this may not be the smallest")
        elif not command:
            findings.append("it did not fail in the same way again, so this is the original problem")
        shrunk = Shrunk(command or original, findings, runs, complete=bool(command) and not cut_short)
        return replace(self._record, shrunk=shrunk)
