"""The layer-norm family, and the original's lines for it."""

from collections.abc import Iterator
from functools import partial

from mdriver.commands.lib import lines, text
from mdriver.commands.lib.command import Command
from mdriver.core.flags import TIME, Values
from mdriver.harness.record import Check, Record
from mdriver.ops.lib.norm import Norm
from mdriver.ops.lib.norm_flags import THREADED


def _timing_lines(name: str, problem: Norm, record: Record, flags: Values) -> list[str]:
    title, figure = f"{text.direction(record)} {name}", "{:f}".format if problem.groups else lines.six_digits
    return lines.times(record, title, title, figure) if flags[TIME.long] else []


def _verdict_lines(name: str, problem: Norm, record: Record, flags: Values) -> Iterator[str]:
    title, reference = f"{text.direction(record)} {name}", f"{lines.threading(flags[THREADED.long])} CPU reference"

    def what(check: Check) -> str:
        return title if check.name in ("y", "dx") else f"{title} {check.name}"

    for damage in record.damage:
        yield f"{title} {damage.name} FAILED: {damage.what}"
    passing = not (record.damage or record.failed_probe)  # as in the original, nothing verifies after a failure
    for check in record.deciding_checks:
        if not check.passed:
            passing = False
            yield f"{what(check)} FAILED against {reference}: {text.failed_figure(check)}"
            yield from text.failure_details(check)
        elif passing:
            in_the_middle = problem.centred and check.name in ("dw", "db")
            verifies = f"{title} Verifies {check.name}" if in_the_middle else f"{what(check)} Verifies"
            yield f"{verifies} OK against {reference} ({check.rms:g} < {check.rms_limit:g})"


def norm_command(name: str) -> Command[Norm]:
    """`name` is how the original's lines spell the op."""
    return Command(partial(_timing_lines, name), partial(_verdict_lines, name))
