"""lrn, and the original's lines for it."""

from collections.abc import Iterator

from mdriver.commands.lib import lines, text
from mdriver.commands.lib.command import Command
from mdriver.core.flags import TIME, Values
from mdriver.harness.record import Record
from mdriver.ops.lrn import THREADED, Lrn


def _timing_lines(problem: Lrn, record: Record, flags: Values) -> list[str]:
    title = f"{text.direction(record)} LRN"
    return lines.times(record, title, title) if flags[TIME.long] else []


def _verdict_lines(problem: Lrn, record: Record, flags: Values) -> Iterator[str]:
    title = f"{text.direction(record)} {lines.threading(flags[THREADED.long])} LRN"
    return lines.verdict(
        record,
        lambda: f"{title} verifies OK on CPU and GPU (err={record.checks[0].rms:g})",
        lambda check, figure: f"{title} FAILED: {figure}",
    )


COMMAND = Command(_timing_lines, _verdict_lines)
