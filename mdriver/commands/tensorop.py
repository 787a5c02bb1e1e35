"""tensorop, and the original's lines for it."""

from collections.abc import Iterator

from mdriver.commands.lib import lines
from mdriver.commands.lib.command import Command
from mdriver.commands.lib.elementwise import differences, stats_lines
from mdriver.core.flags import TIME, Values
from mdriver.harness.record import Record
from mdriver.ops.tensorop import TensorOp


def _timing_lines(problem: TensorOp, record: Record, flags: Values) -> Iterator[str]:
    asked = bool(flags[TIME.long])
    yield from lines.least_and_mean_times(record, asked, "Wall-clock Time Tensor Ops", "GPU Kernel {} Time Tensor Op")
    if asked:
        yield from stats_lines("tensor op", problem, record)


def _verdict_lines(problem: TensorOp, record: Record, flags: Values) -> Iterator[str]:
    for where, check in differences(problem, record):
        worst = check.worst
        values = f"cpu value = {worst.expected:g} , gpu_val = {worst.value:g}"
        yield f"Difference in Tensor Op result: {where} {values} tolreance = {worst.bound:g}"  # the original's spelling
    yield from lines.verdict(
        record, lambda: "Tensor Op verifies on CPU and GPU", lambda _, why: f"Tensor Op FAILED: {why}"
    )


COMMAND = Command(_timing_lines, _verdict_lines)
