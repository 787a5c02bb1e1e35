"""softmax, and the original's lines for it."""

from collections.abc import Iterator

from mdriver.commands.lib import lines, text
from mdriver.commands.lib.command import Command
from mdriver.core.flags import ITER, TIME, Values
from mdriver.harness.record import Record
from mdriver.ops.softmax import Softmax


def _timing_lines(problem: Softmax, record: Record, flags: Values) -> list[str]:
    title = f"{text.direction(record)} Softmax"
    times = lines.times(record, title, title) if flags[TIME.long] else []
    if times and record.wall_ms is not None and flags[ITER.long] > 1:
        times[0] += f", First Call Overhead: {max(0.0, record.host.first_call_ms - record.wall_ms):f} ms"
    return times


def _verdict_lines(problem: Softmax, record: Record, flags: Values) -> Iterator[str]:
    title = f"{text.direction(record)} Softmax"
    return lines.verdict(
        record,
        lambda: f"{title} Verifies on CPU and GPU (err={record.checks[0].rms:f})",
        lambda check, figure: f"{title} FAILED: {figure}",
    )


COMMAND = Command(_timing_lines, _verdict_lines)
