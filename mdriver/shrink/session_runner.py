"""Runs the trials in a worker of their own, so that a crash is survived and the time limit can end a run."""

import math
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from mdriver.base.errors import MdriverError
from mdriver.commands.lib.options import Options
from mdriver.commands.lib.request import read_request
from mdriver.core.environment import with_variables
from mdriver.core.flags import ITER, TUNING, VERIFY
from mdriver.harness.job import Checking, Find, Job, Race, Selection, Timing, Tuning
from mdriver.harness.record import Record, VariantSource
from mdriver.harness.selection.database import VARIABLE as TUNING_DB
from mdriver.harness.selection.names import variant_name
from mdriver.ops import op_named
from mdriver.providers import BUILTIN
from mdriver.providers.provider import Scope
from mdriver.session.runner import CancelCheck
from mdriver.session.session import Session, setup_for_command, slowest_s
from mdriver.shrink.applicability import unless_inapplicable
from mdriver.shrink.failure import Failure
from mdriver.shrink.line import Line
from mdriver.shrink.search import PROBES
from mdriver.shrink.space import BENCHMARK_OPTIONS

_HANG_S = 2.0  # on top of what the plainest kernel would need


class SessionRunner:
    def __init__(
        self, job: Job, record: Record, options: Options, folder: Path | None, check_cancelled: CancelCheck
    ) -> None:
        self._job, self._backend, self._folder, self._op = job, record.backend, folder, op_named(job.problem.op)
        self._options, self._check_cancelled = replace(options, in_process=False, peer_search=False), check_cancelled
        self._session: Session | None = None
        words = shlex.split(record.reproduce or "")
        self._variables = dict(word.split("=", 1) for word in words[: words.index("mdriver")])
        line, spec = Line.of(words[len(self._variables) + 1 :]), job.selection.solver
        ours = [solver.name for solver in BUILTIN.solvers(self._op)] if spec.provider == BUILTIN else []
        if len(ours) > 1 and record.solver in ours and spec.scope is not Scope.ONE:  # a small problem may get another
            line = line.having("--solver", record.solver)
        if record.variant_source is VariantSource.DATABASE:  # which has it for this problem alone
            line = line.having("--variant", variant_name(record.variant))
        if job.selection.tuning is Tuning.DB_CLEAN:
            line = line.without(*TUNING.spellings)
        if not (job.checking.verify or record.checks):
            line = line.having(self._op.flags[VERIFY.long].token, "0")
        self.usual = line

    def cheap(self, failure: Failure) -> Line:
        line = self.usual.without(*BENCHMARK_OPTIONS, *TUNING.spellings)
        if (iterations := self._op.flags[ITER.long]).default != "1" or iterations.token in line.tokens:
            line = line.having(iterations.token, "1")
        if self._job.checking.verify:
            line = line.having(PROBES, failure.probe or "none")
        return replace(line, short_timeout=failure.is_hang)

    def run(self, line: Line) -> Record:
        try:
            job = self._job_of(line)
        except MdriverError as error:
            return Record(line.base_arg, status=error.status, message=str(error))
        short_s = math.ceil(_HANG_S + slowest_s(job.problem, self._backend))
        if line.short_timeout and short_s < (job.timeout_s or math.inf):
            job, line = replace(job, timeout_s=short_s), line.having("--timeout", str(short_s))
        record, spec = self._record_of(job), job.selection.solver
        if spec.provider.chooses and spec.name and job.problem != self._job.problem:
            record = unless_inapplicable(record, spec.name, lambda more: self._record_of(_by_find(job, more)))
        from_database = record.variant_source is VariantSource.DATABASE and TUNING_DB in os.environ
        variables = self._variables | ({TUNING_DB: os.environ[TUNING_DB]} if from_database else {})
        return replace(record, reproduce=with_variables(variables, shlex.join(["mdriver", *line.words])))

    def _record_of(self, job: Job) -> Record:
        if not self._session:
            setup = replace(setup_for_command(self._options, [job]), folder=self._folder, quiet=True)
            self._session = Session(setup, self._check_cancelled)
        ((_, record),) = self._session.run(job, title=None)
        return record

    def _job_of(self, line: Line) -> Job:
        """It changes nothing that is stored."""
        original = self._job
        words = list(map(self._from_folder, line.words))
        jobs = read_request(words, None, {**original.exported, **original.environment}).jobs
        job = next(job for job in jobs if job.problem.pass_name == original.problem.pass_name)
        if job.selection.tuning is Tuning.DB_CLEAN:  # by a variable
            job = replace(job, selection=replace(job.selection, tuning=Tuning.NONE))
        job = replace(job, environment=original.environment, exported=original.exported)
        return replace(job, stores_winners=False, libraries_search=False)

    def _from_folder(self, word: str) -> str:
        """A cluster's worker has another working directory than the batch."""
        for path in (path for path in self._job.files if self._folder and not path.is_absolute()):
            word = re.sub(rf"(?:^|(?<==))(?=(\./)*{re.escape(str(path))}(:|$))", lambda _: f"{self._folder}/", word)
        return word

    def renew(self) -> None:
        if self._session:
            self._session.renew()

    def close(self) -> None:
        if self._session:
            self._session.close()


def _by_find(job: Job, variables: Mapping[str, str]) -> Job:
    return replace(
        job,
        selection=Selection(job.selection.solver.widened(), find=Find(Race.ALWAYS)),
        timing=Timing(iterations=1),
        checking=Checking(verify=False),
        environment={**job.environment, **variables},
    )
