"""gemm, and the original's lines for it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mdriver.commands.lib import lines
from mdriver.commands.lib.command import Command
from mdriver.core.flags import TIME, Values
from mdriver.harness.job import Find, Job, Race
from mdriver.harness.record import Record
from mdriver.ops.gemm import Gemm


def _jobs(jobs: Sequence[Job], flags: Values, notes: list[str]) -> Iterator[Job]:
    return (replace(job, selection=replace(job.selection, find=Find(Race.ON_A_GPU_IF_UNKNOWN))) for job in jobs)


def _timing_lines(problem: Gemm, record: Record, flags: Values) -> list[str]:
    return lines.times(record, "Gemm", "Gemm") if flags[TIME.long] else []


def _verdict_lines(problem: Gemm, record: Record, flags: Values) -> Iterator[str]:
    yield from lines.verdict(
        record,
        lambda: f"Forward GEMM Verifies on CPU and GPU (err={record.checks[0].rms:f})",
        lambda check, figure: f"Forward GEMM FAILED: {figure}",
    )
    if record.checks and not record.status.stopped:
        yield f"Check: {lines.coverage([*record.checks, *record.further_checks], problem.c.count)}"


COMMAND = Command(_timing_lines, _verdict_lines, lines.solver_line, _jobs)
