"""Where the time goes: each pass's calls times its time."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from mdriver.harness.record import Record

_ARITHMETIC_FROM = 4  # arithmetic intensity, in flops per byte; below that a pass is memory-bound on any device


class Cost(NamedTuple):
    record: Record
    total_ms: float | None  # None for a wrong result, one without a time, and a solver that another one beat
    share: float | None  # of all the totals, from 0 to 1


def pass_of(record: Record) -> object:
    """Equal for the records of rival solvers."""
    return record.hardware, record.source, record.label, record.pass_name, record.sweep and repr(record.sweep)


def by_cost(records: Iterable[Record]) -> list[list[Cost]]:
    """The costliest pass first. Each has one record, or after `--solver all` several, of which the first counts."""
    passes: dict[object, list[Record]] = defaultdict(list)
    for record in records:
        passes[pass_of(record)].append(record)
    rivals = [sorted(group, key=lambda record: record.rank) for group in passes.values()]
    totals = [best.calls * best.rank if best.rank < math.inf else None for best, *_ in rivals]
    whole = math.fsum(filter(None, totals))
    costs = [
        [
            Cost(best, total, total / whole if total is not None and whole else None),
            *(Cost(r, None, None) for r in rest),
        ]
        for (best, *rest), total in zip(rivals, totals, strict=True)
    ]
    return sorted(costs, key=lambda group: math.inf if group[0].total_ms is None else -group[0].total_ms)


def is_arithmetic(record: Record) -> bool:
    """Whether TFLOP/s says more about it than GB/s."""
    return (record.flops or 0) > _ARITHMETIC_FROM * (record.bytes or math.inf)
