"""The lines that activ and tensorop have in common."""

from collections.abc import Iterator

from mdriver.commands.lib import lines
from mdriver.core.tensor import Role
from mdriver.harness.record import Check, Record
from mdriver.ops.lib.elementwise import Elementwise


def stats_lines(name: str, problem: Elementwise, record: Record) -> Iterator[str]:
    """Unlike the original's, these count the bytes that the pass moves."""
    read, written = (sum(t.size for t in problem.tensors if t.role is role and t.needed) for role in Role)
    fastest = min(record.samples_ms)
    rate = (read + written) / fastest / 1e6 if fastest else 0.0
    yield "stats: name, bytesRead, bytesWritten, GB/s, timeMs"
    yield f"stats: {name}, {read}, {written}, {rate:f}, {lines.mean_ms(record):f}"


def differences(problem: Elementwise, record: Record) -> Iterator[tuple[str, Check]]:
    """For each output with a wrong element, the middle of the original's `Difference in` line."""
    for check in record.deciding_checks:
        if check.wrong and not check.statistic:
            worst = check.worst
            offset = sum(i * stride for i, stride in zip(worst.index, problem.tensors[0].strides, strict=True))
            yield f"{abs(worst.value - worst.expected):g} too large at {offset}", check
