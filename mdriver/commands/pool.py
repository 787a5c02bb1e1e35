"""pool, and the original's lines for it."""

import statistics
from collections.abc import Iterator

from mdriver.commands.lib import lines, text
from mdriver.commands.lib.command import Command
from mdriver.commands.lib.raw import RawFiles
from mdriver.core.flags import TIME, Values
from mdriver.harness.record import Check, Record
from mdriver.ops.pool import FLAGS, Pool

_FILES = RawFiles(FLAGS, FLAGS["dump_root"], dumps={"x": "in", "dy": "dout", "y": "out", "mask": "mask", "dx": "din"})


def _timing_lines(problem: Pool, record: Record, flags: Values) -> Iterator[str]:
    """The original's mean is of all calls here, the first included."""
    for clock, ms in (("Wall-clock", record.wall_ms), ("GPU Kernel", statistics.fmean(record.samples_ms))):
        if flags[TIME.long] and ms is not None:
            yield f"{clock} Time {text.direction(record)} Pooling Elapsed: {lines.six_digits(ms)} ms"


def _operations(problem: Pool) -> int:
    """The most behind one value, as the original counts them."""
    if problem.mode == "max":
        return problem.terms
    return 2 * problem.terms if problem.backward else problem.terms + 1


def _verdict_lines(problem: Pool, record: Record, flags: Values) -> Iterator[str]:
    title, against = f"{text.direction(record)} Pooling", f"against {lines.threading(flags['mt'])} CPU reference"

    def passed() -> str:
        figure = record.checks[0].rms if problem.backward else record.checks[0].max_difference
        return f"{title} Verifies OK {against} ({figure:g}, {_operations(problem)})"

    def failed(check: Check | None, why: str) -> str:
        return f"{title} verification FAILED {against}: {why}"

    return lines.verdict(record, passed, failed)


COMMAND = Command(_timing_lines, _verdict_lines, jobs=_FILES.jobs)
