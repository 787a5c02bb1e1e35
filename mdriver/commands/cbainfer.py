"""CBAInfer, and the original's lines for it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mdriver.commands.conv.lines import find_line, solver_line
from mdriver.commands.conv.selection import find_by_environment
from mdriver.commands.lib import lines
from mdriver.commands.lib.command import Command
from mdriver.core.flags import TIME, Values
from mdriver.harness.job import Job, Race, Selection
from mdriver.harness.record import Record
from mdriver.ops.cbainfer import Fusion
from mdriver.ops.lib.epilogue import Norm


def _jobs(jobs: Sequence[Job], flags: Values, notes: list[str]) -> Iterator[Job]:
    """The convolution's solver is chosen as conv's is."""
    (job,) = jobs
    if job.problem.stages.Convolution:
        find = find_by_environment(flags.environment, Race.ON_A_GPU_IF_UNKNOWN, job.selection.solver)
        job = replace(job, selection=replace(job.selection, find=find))
    yield job


def _choice_lines(problem: Fusion, record: Record, selection: Selection) -> Iterator[str]:
    yield f"Running fusion: {problem.name}"
    if record.solutions:
        yield find_line(record)
    if selection.find and record.samples_ms:
        yield solver_line(record)


def _timing_lines(problem: Fusion, record: Record, flags: Values) -> Iterator[str]:
    return lines.least_and_mean_times(record, flags[TIME.long], "Wall-clock Time", "GPU Fused Kernel {} Time")


def _stage_lines(problem: Fusion) -> Iterator[str]:
    if problem.stages.Convolution:
        yield "Running CPU fwd convolution and/or bias."
    if problem.stages.BatchNorm:
        yield "Running CPU fwd batch normalization."
        yield f"Running CPU {'spatial' if problem.epilogue.norm is Norm.BY_CHANNEL else 'per activation'} BN."
    if problem.stages.Activation:
        yield "Running CPU fwd activation."


def _verdict_lines(problem: Fusion, record: Record, flags: Values) -> Iterator[str]:
    def passed() -> str:
        (check,) = record.checks
        return f"Forward Activation Verifies on CPU and GPU ({check.rms:g} < {check.rms_limit:g})"

    if record.checks:
        yield from _stage_lines(problem)
    yield from lines.verdict(record, passed, lambda check, figure: f"Forward Activation FAILED: {figure}")


COMMAND = Command(_timing_lines, _verdict_lines, _choice_lines, _jobs)
