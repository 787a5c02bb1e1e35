"""The forms of timing and verdict line that several of the original's ops have in common."""

import statistics
from collections.abc import Callable, Iterator
from decimal import Decimal

from mdriver.base.status import Status
from mdriver.commands.lib import text
from mdriver.core.conditions import Coverage
from mdriver.core.problem import Problem
from mdriver.harness.job import Selection
from mdriver.harness.record import Check, Record


def solver_line(problem: Problem, record: Record, selection: Selection) -> list[str]:
    return [f"Solver: {record.solver}"] if record.solver else []


def threading(multi: int) -> str:
    return f"{'multi' if multi else 'single'}-threaded"


def averaged(record: Record) -> list[float]:
    """The original's averages leave out the first of several calls."""
    return record.samples_ms[1:] or record.samples_ms


def mean_ms(record: Record) -> float:
    return statistics.fmean(averaged(record))


def six_digits(ms: float) -> str:
    """As C++ streams print it, but never with an exponent."""
    return f"{Decimal(f'{ms:g}'):f}"


def times(
    record: Record, wall_title: str, kernel_title: str, figure: Callable[[float], str] = "{:f}".format
) -> list[str]:
    wall = [] if record.wall_ms is None else [f"Wall-clock Time {wall_title} Elapsed: {figure(record.wall_ms)} ms"]
    return [*wall, f"GPU Kernel Time {kernel_title} Elapsed: {figure(mean_ms(record))} ms"]


def least_and_mean_times(record: Record, asked: bool, wall_opening: str, kernel_opening: str) -> Iterator[str]:
    """`kernel_opening` has {} in place of Min or Avg. The wall time needs no -t 1."""
    count = f", for {len(averaged(record))} iterations."
    if record.wall_ms is not None:
        yield f"{wall_opening} Elapsed: {record.wall_ms:f} ms{count}"
    if asked:
        yield f"{kernel_opening.format('Min')} Elapsed: {min(record.samples_ms):f} ms"
        if len(record.samples_ms) > 1:
            yield f"{kernel_opening.format('Avg')} Elapsed: {mean_ms(record):f} ms{count}"


def verdict(record: Record, passed: Callable[[], str], failed: Callable[[Check | None, str], str]) -> Iterator[str]:
    """For a pass with one verdict. `failed` makes the line for a check and its figure, or for damage and its cause."""
    for damage in record.damage:
        yield failed(None, str(damage))
    for check in (*record.checks, *record.further_checks):
        if not check.passed:
            yield failed(check, text.failed_figure(check))
            yield from text.failure_details(check)
    if record.status is Status.PASSED:
        yield passed()


def coverage(checks: list[Check], count: int) -> str:
    """Which checks an output of so many elements had."""

    def words(check: Check) -> str:
        extent = {
            Coverage.FULL: f"full, all {check.elements} elements",
            Coverage.SAMPLED: f"sampled, {check.elements} of {count} elements",
            Coverage.CHECKSUM: "checksum over all",
        }[check.coverage]
        exactly = " exactly," * (check.coverage is not Coverage.CHECKSUM)  # which allows for the results' rounding
        return extent + f"{exactly} on integers" * check.exact + " (wrong)" * (not check.passed)

    of_the_op = [check for check in checks if check.exact or not check.probe]
    return "; ".join(map(words, of_the_op)) + "; --check full checks each" * (checks[0].coverage is Coverage.SAMPLED)
