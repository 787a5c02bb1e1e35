"""Runs the trials of --shrink through the driver."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from mdriver.base.errors import MdriverError
from mdriver.base.status import Status
from mdriver.batch.driver.request import DriverRequest, read_driver_request
from mdriver.batch.entries import Entry, Item
from mdriver.batch.executors import Executor
from mdriver.core.flags import ITER, TUNING, VERIFY, Purpose, pairs_of
from mdriver.harness.job import Job
from mdriver.harness.record import Record
from mdriver.logs import Line as Logged
from mdriver.shrink.applicability import unless_inapplicable
from mdriver.shrink.failure import Failure
from mdriver.shrink.line import Line

_KEPT = (Purpose.METHOD, Purpose.INPUT_FILE)
_SOLUTION = "--solution"
_UNCHECKED = (VERIFY.token, "0", ITER.token, "1")


class DriverRunner:
    def __init__(self, request: DriverRequest, job: Job, record: Record, executor: Executor) -> None:
        self._job, self._table = job, request.op.flags
        self._options = replace(request.options, noise=None, shrink=False, seed=job.data.seed, timeout=job.timeout_s)
        line = Line.of(job.problem.command.split())
        for token, text in pairs_of(request.words[1:]):
            flag = self._table.by_token(token)
            if flag and flag.purpose in _KEPT and flag.long not in (TUNING.long, "search"):  # those write its databases
                line = line.having(flag.token, text)
        if job.timing.iterations:
            line = line.having(ITER.token, str(job.timing.iterations))
        if not job.checking.verify:
            line = line.having(VERIFY.token, "0")
        self._solver: list[str] = []  # is kept from the search, which would try it at its default
        if (solution := self._table.by_token(_SOLUTION)) and (record.solver_id or solution.token in line.tokens):
            self._solver = [solution.token, str(record.solver_id or line.text_of(solution.token))]
            line = line.without(solution.token)
        self.usual, self._executor = line, executor
        self.close = self._executor.close

    def cheap(self, failure: Failure) -> Line:
        return self.usual.having(ITER.token, "1")

    def run(self, line: Line) -> Record:
        """In the canonical spelling, as a release may have other defaults than mdriver."""
        flags = filter(None, map(self._table.by_token, line.tokens))
        others = line.words_of(*(flag.token for flag in flags if flag.purpose is not Purpose.PROBLEM))
        try:
            problems = read_driver_request(line.words, self._options, self._job.environment).problems
            problem = next(one for one in problems if one.pass_name == self._job.problem.pass_name)
            record = self._record_of([*(words := problem.command.split()), *self._solver, *others], {})
            if not self._solver or self._solver[1] in ("0", "-1") or problem == self._job.problem:
                return record
            return unless_inapplicable(record, self._solver[1], partial(self._record_of, [*words, *_UNCHECKED]))
        except MdriverError as error:
            return Record(line.base_arg, status=error.status, message=str(error))

    def _record_of(self, words: Sequence[str], variables: Mapping[str, str]) -> Record:
        request = read_driver_request(words, self._options, {**self._job.environment, **variables})
        items = [Item(replace(job, exported=self._job.exported), calls=1) for job in request.jobs]
        records = self._executor.run(Entry(1, Logged("", shlex.join(words)), request, items), None)
        of_the_pass = (record for record in records if record.pass_name == self._job.problem.pass_name)
        return next(of_the_pass, Record(words[0], status=Status.UNSUPPORTED))

    def renew(self) -> None:
        """Each run has a process of its own."""
