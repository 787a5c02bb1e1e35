"""The order of one command's lines."""

from collections.abc import Iterator

from mdriver.commands.lib import text
from mdriver.commands.lib.op import load_op
from mdriver.commands.lib.request import Request
from mdriver.core.flags import TIME
from mdriver.harness.record import Record
from mdriver.harness.settings import ALL_SOLVERS, Job
from mdriver.runtime.device import DeviceInfo


class Transcript:
    def __init__(self, request: Request) -> None:
        self._request, self._op = request, load_op(request.problems[0].op)
        self._device_named = False
        self._of_this_pass: list[Record] = []
        self._verdicts: list[str] = []  # that wait for a later pass

    def opening(self, device: DeviceInfo, device_count: int) -> Iterator[str]:
        request = self._request
        yield from request.notes
        if not request.flags.get("gpualloc"):  # the original's generator is then not used
            yield f"PRNG seed: {request.jobs[0].settings.seed}"
        if request.flags[TIME.long]:
            yield text.timestamp_line(device, device_count)

    def after_run(self, job: Job, record: Record) -> Iterator[str]:
        (problem, settings), flags = job, self._request.flags
        self._of_this_pass.append(record)
        several = settings.solver == ALL_SOLVERS
        if record.kernels and not self._device_named:
            self._device_named = True
            yield text.device_line(record, None if several or settings.find else record.solver)
        if several and not settings.find:
            yield f"Solver: {record.pass_name} by {record.solver}"
        yield from (note for note in record.notes if note not in self._request.notes)
        yield from self._op.choice_lines(problem, record, settings)
        if record.samples_ms:
            yield from self._op.timing_lines(problem, record, flags)
        yield from text.comparison_lines(record)
        self._verdicts += self._op.verdict_lines(problem, record, flags)
        if record.stopped:
            self._verdicts.append(text.stopped_line(record))
        if record.status == "failed":
            self._verdicts.append(f"  reproduce: {record.reproduce}")
        if several:
            yield from self._waiting_verdicts()

    def after_pass(self, job: Job) -> Iterator[str]:
        records, self._of_this_pass = self._of_this_pass, []
        if job.settings.solver == ALL_SOLVERS:
            yield from text.ranking_lines(records)
        problems = self._request.problems
        following = problems[problems.index(job.problem) + 1 :]
        if not (following and self._op.verdict_waits(job.problem, following[0])):
            yield from self._waiting_verdicts()

    def _waiting_verdicts(self) -> list[str]:
        lines, self._verdicts = self._verdicts, []
        return lines
