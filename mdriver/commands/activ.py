"""activ, and the original's lines for it."""

from collections.abc import Iterator

from mdriver.commands.lib import lines, text
from mdriver.commands.lib.command import Command
from mdriver.commands.lib.elementwise import differences, stats_lines
from mdriver.core.flags import TIME, Values
from mdriver.harness.record import Record
from mdriver.ops.activ import Activ


def _timing_lines(problem: Activ, record: Record, flags: Values) -> Iterator[str]:
    direction, asked = text.direction(record), bool(flags[TIME.long])
    wall, kernel = f"Wall-clock Time {direction} GPU Activation", f"GPU Kernel {{}} Time {direction} Activation"
    yield from lines.least_and_mean_times(record, asked, wall, kernel)
    if asked:
        yield from stats_lines(f"{problem.pass_name}-activ", problem, record)


def _verdict_lines(problem: Activ, record: Record, flags: Values) -> Iterator[str]:
    for where, check in differences(problem, record):
        worst, what = check.worst, "back-propagation" if problem.backward else "layer"
        operands = " ".join(f"{name} = {value:g}" for name, value in worst.operands.items())
        values = f"c_v = {worst.expected:g} vs g_val = {worst.value:g} tolerance = {worst.bound:g}"
        yield f"Difference in neuron {what}: {where} {operands}  {values}"
    title = f"{text.direction(record)} Activation"
    yield from lines.verdict(
        record, lambda: f"{title} Verifies on CPU and GPU", lambda _, why: f"{title} FAILED: {why}"
    )


COMMAND = Command(_timing_lines, _verdict_lines)
