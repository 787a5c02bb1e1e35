"""dropout, and the original's lines and files for it."""

import statistics
from collections.abc import Iterator

from mdriver.commands.lib import lines, text
from mdriver.commands.lib.command import Command
from mdriver.commands.lib.raw import RawFiles
from mdriver.core.flags import TIME, Values
from mdriver.harness.record import Record
from mdriver.ops.dropout import DUMP, FLAGS, Dropout

_FILES = RawFiles(FLAGS, DUMP, dumps={"x": "in", "dy": "dout"}, references={"y": "fwd_out_cpu", "dx": "bwd_out_cpu"})


def _timing_lines(problem: Dropout, record: Record, flags: Values) -> Iterator[str]:
    if not flags[TIME.long]:
        return
    if record.wall_ms is not None:
        yield f"Wall-clock Time {'Backward ' * problem.backward}Dropout Elapsed: {record.wall_ms:f} ms"
    mean = statistics.fmean(record.samples_ms)
    yield f"GPU Kernel Time {text.direction(record)} Dropout. Elapsed: {mean:f} ms (average)"
    if problem.backward and record.checks:
        yield f"CPU Time Backward Dropout. Elapsed: {record.host.verifying_ms:f} ms (average)"


def _verdict_lines(problem: Dropout, record: Record, flags: Values) -> Iterator[str]:
    title = f"{text.direction(record)} Dropout"
    return lines.verdict(
        record,
        lambda: f"{title} Verifies on CPU and GPU ({record.checks[0].rms:g})",
        lambda _, why: f"{title} FAILED: {why}",
    )


COMMAND = Command(_timing_lines, _verdict_lines, jobs=_FILES.jobs)
