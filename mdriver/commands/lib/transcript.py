"""The order of one command's lines."""

from collections.abc import Iterator

from mdriver.base.status import Status
from mdriver.commands.lib import text
from mdriver.commands.lib.command import command_of
from mdriver.commands.lib.request import Request
from mdriver.core.flags import TIME
from mdriver.harness.job import Job
from mdriver.harness.record import Record
from mdriver.providers.provider import Scope
from mdriver.runtime.device import DeviceInfo


class Transcript:
    def __init__(self, request: Request) -> None:
        self._request, self._command = request, command_of(request.op.name)
        self._owners_named: set[str] = set()
        self._of_this_pass: list[tuple[str, Record]] = []  # with their names in a ranking
        self._verdicts: list[str] = []  # that wait for a later pass

    def opening(self, device: DeviceInfo, device_count: int) -> Iterator[str]:
        request = self._request
        yield from request.notes
        if self._command.prints_seed(request.flags):
            yield f"PRNG seed: {request.jobs[0].data.seed}"
        if request.flags[TIME.long]:
            yield text.timestamp_line(device, device_count)

    def after_run(self, job: Job, record: Record) -> Iterator[str]:
        problem, selection, flags = job.problem, job.selection, self._request.flags
        self._of_this_pass.append((name := _ranked_as(job, record), record))
        several = selection.each_solver or job.rival
        if record.kernels and record.kernels not in self._owners_named:
            self._owners_named.add(record.kernels)
            yield text.device_line(record, None if several or selection.find else record.solver)
        if job.rival or (several and not selection.find):
            yield f"Solver: {record.pass_name} by {name}"
        yield from (note for note in record.notes if note not in self._request.notes)
        yield from self._command.choice_lines(problem, record, selection)
        if selection.lists_variants:
            yield from text.variant_lines(record)
        if record.samples_ms:
            yield from self._command.timing_lines(problem, record, flags)
        if record.library_ms is not None and flags[TIME.long]:
            yield text.library_time_line(record)
        yield from text.launch_lines(record)
        yield from text.comparison_lines(record)
        if record.status is Status.PASSED:
            self._verdicts.append(text.checked_line(record))
        self._verdicts += self._command.verdict_lines(problem, record, flags)
        if record.status.stopped:
            self._verdicts.append(text.stopped_line(record))
        if record.status is Status.FAILED:
            self._verdicts += text.cause_lines(record)
        if several:
            yield from self._waiting_verdicts()

    def after_pass(self, job: Job) -> Iterator[str]:
        """Says nothing until the last of its rivals has run."""
        if job is not [one for one in self._request.jobs if one.problem == job.problem][-1]:
            return
        runs, self._of_this_pass = self._of_this_pass, []
        if job.selection.each_solver or job.rival:
            yield from text.ranking_lines(
                runs, job.selection.solver.provider.chooses and not job.rival, bool(job.rival)
            )
        problems = self._request.problems
        following = problems[problems.index(job.problem) + 1 :]
        if not (following and self._command.verdict_waits(job.problem, following[0])):
            yield from self._waiting_verdicts()

    def _waiting_verdicts(self) -> list[str]:
        lines, self._verdicts = self._verdicts, []
        return lines


def _ranked_as(job: Job, record: Record) -> str:
    """A rival is called as it was typed, followed by the solver that this came to."""
    spec, solver = job.selection.solver, record.solver or ""
    if spec.provider.chooses:
        solver = f"{record.solver_id}/{solver}" if record.solver_id else solver or "Find"
    if not job.rival:
        return solver
    return job.rival if spec.scope is Scope.ONE or solver in ("", job.rival) else f"{job.rival} ({solver})"
