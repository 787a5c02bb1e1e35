"""bnorm, and the original's lines for it."""

import math
from collections.abc import Iterator

from mdriver.base.status import Status
from mdriver.commands.lib import lines, text
from mdriver.commands.lib.command import Command
from mdriver.core.flags import TIME, Values
from mdriver.harness.record import Record
from mdriver.ops.bnorm import BatchNorm

_STATISTICS = {
    "running_mean": "running mean",
    "running_var": "running variance",
    "saved_mean": "saved mean",
    "saved_inv": "saved inverse variance",
}
_WITH_MAX_DIFFERENCE = {"saved_mean": "saved mean", "dx": "dxout", "dscale": "dscale"}


def _timing_lines(problem: BatchNorm, record: Record, flags: Values) -> Iterator[str]:
    backward, print_times = problem.pass_name == "bwd", flags[TIME.long]
    fastest, averaged = min(record.samples_ms), lines.averaged(record)
    count = "" if backward else f", for {len(averaged)} iterations."
    direction = text.direction(record)

    # The original's own measure of traffic, which its users' baselines are in; the record has the true bytes.
    size = (math.prod(problem.shape) + 2 * problem.view.channels) * problem.types.data.size
    rate = (2 if problem.pass_name == "infer" else 3) * size / fastest / 1e6 if fastest else 0.0
    stats = f"stats: bnorm{'b' if backward else 'f'}, 0, {size}, {size}, 0, {rate:f}, {fastest:f}"

    if print_times and backward:
        yield stats
    if record.wall_ms is not None:
        yield f"Wall-clock Time {direction} GPU Batch Norm Elapsed: {record.wall_ms:f} ms{count}"
    if print_times:
        yield f"GPU Kernel Min Time {direction}{'s' * backward} Batch Normalization Elapsed: {fastest:f} ms"
        if len(record.samples_ms) > 1:
            mean = lines.mean_ms(record)
            yield f"GPU Kernel Avg Time {direction} Batch Normalization Elapsed: {mean:f} ms{count}"
        if not backward:
            yield stats


def _verdict_lines(problem: BatchNorm, record: Record, flags: Values) -> Iterator[str]:
    backward = problem.pass_name == "bwd"
    opening = "Backwards prop batch norm verification" if backward else "Forward batch norm verification"
    for check in record.deciding_checks:
        verification = "Forward train batch norm verification" if check.name in _STATISTICS else opening
        what = {**_STATISTICS, "y": "output"}.get(check.name, check.name)
        if check.passed:
            yield from [f"{verification} passed on {what} ({check.rms:g})"] * (not check.statistic)
            continue
        yield f"{verification} FAILED on {what}: {text.failed_figure(check)}"
        if check.name in _WITH_MAX_DIFFERENCE:
            yield f"max difference in {_WITH_MAX_DIFFERENCE[check.name]}: {check.max_difference:g}"
        yield from text.failure_details(check)
    for damage in record.damage:
        yield f"{opening} FAILED on {damage}"
    if record.status is Status.PASSED:
        yield f"{'Backwards Prop' if backward else 'Forward'} Batch Norm Verifies on CPU and GPU."


COMMAND = Command(_timing_lines, _verdict_lines)
