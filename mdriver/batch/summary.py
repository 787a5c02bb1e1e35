"""The tables at the end of a batch."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import click
from rich.text import Text

from mdriver.base.notes import placed_once
from mdriver.base.status import Status
from mdriver.commands.lib.text import device_line, status_word
from mdriver.harness.record import Record
from mdriver.results import diagnoses
from mdriver.results.ranking import Cost, by_cost, is_arithmetic
from mdriver.results.tables import Row, Tables

_STYLES = {
    Status.PASSED: "green",
    **dict.fromkeys((Status.FAILED, Status.CRASHED), "bold red"),
    **dict.fromkeys((Status.INVALID, Status.UNSUPPORTED), "yellow"),
}
_SPARED_IN_TURN = (
    *("command", "workspace", "allowed", "floor ms", "peer ms", "total ms"),
    *("solver", "GB/s", "TFLOP/s", "calls", "solver in log"),
)


class _Figure(NamedTuple):
    decimals: int
    of: Callable[[Record], float | None]


_FIGURES = {
    "ms": _Figure(4, lambda record: record.time_ms),
    "GB/s": _Figure(1, lambda record: record.gb_per_s),
    "peer ms": _Figure(4, lambda record: record.peer_ms),
    "speed vs peer": _Figure(2, lambda record: record.speed_against_peer),
    "floor ms": _Figure(4, lambda record: record.floor_ms),
    "share of floor": _Figure(2, lambda record: record.share_of_floor),
}


_COSTS = ("TFLOP/s", "calls", "total ms", "share", "workspace")


class Summary:
    def __init__(self, top: int | None) -> None:
        self._records: list[Record] = []
        self._top = top
        self._tables = Tables([*_FIGURES, *_COSTS], _SPARED_IN_TURN)
        self._on_terminal, self._console = self._tables.on_terminal, self._tables.console

    def add(self, record: Record) -> None:
        """On a terminal each command is shown as it ends, with the number by which a narrow table refers to it."""
        self._records.append(record)
        if self._on_terminal:
            self._tables.print_line(f"{len(self._records):>3}", _status(record), record.label)

    def print(self) -> None:
        records = self._records
        headings = dict.fromkeys(device_line(record) for record in records if record.kernels)
        headings |= dict.fromkeys(f"peer: {record.peer}" for record in records if record.peer and record.peer_ms)
        for line in (*headings, *placed_once((record.source, note) for record in records for note in record.notes)):
            click.echo(line)
        numbers = {id(record): number for number, record in enumerate(records, start=1)}
        ranked = by_cost(records)
        places = Counter((best.record.label, best.record.pass_name) for best, *_ in ranked)
        ambiguous = max(places.values(), default=0) > 1  # as with two seeds
        self._tables.print(
            [
                self._row(numbers[id(cost.record)], cost, rivals)
                | _particulars(cost.record, rivals)
                | {"source": (cost.record.source or "") * ambiguous}
                for rivals in ranked[: self._top]
                for cost in rivals
            ]
        )
        if self._top and (rest := ranked[self._top :]):
            share = sum(best.share or 0 for best, *_ in rest)
            self._console.print(f"not shown: {len(rest)} more, with {share:.1%} of the time\n")
        self._tables.print(
            [
                {"geometric mean of": family, "pass": pass_name, "rows": str(len(group)), **_means(group)}
                for (family, pass_name), group in _groups(records)
            ]
        )
        self._print_diagnoses([best.record for best, *_ in ranked])
        counts = ", ".join(f"{count} {word}" for word, count in Counter(map(status_word, records)).items())
        self._console.print(f"{len(records)} in all: {counts or 'this shard has no command'}")

    def _print_diagnoses(self, ranked: Sequence[Record]) -> None:
        """--top hides warnings with their rows, but never a fault."""
        if records := diagnoses.troubled([*ranked[: self._top], *filter(diagnoses.has_fault, ranked)]):
            self._tables.print_line(f"{diagnoses.HEADING}. {diagnoses.caveat(records)}")
            for record in records:
                self._tables.print_line(f"{record.source}: {record.label}")
                for remark in diagnoses.remarks(record):
                    self._tables.print_line(" ", remark)
            self._console.line()

    def _row(self, number: int, cost: Cost, rivals: Sequence[Cost]) -> Row:
        record, total_ms, share = cost
        rate = record.tflop_per_s if is_arithmetic(record) else None
        return {
            "#": str(number) if self._on_terminal else "",
            "command": record.label,
            "pass": record.pass_name or "",
            "solver": record.solver_among(rival.record for rival in rivals) or "",
            "solver in log": diagnoses.logged_solvers(record),
            "status": _status(record),
            "unchecked": ",".join(record.unchecked),
            **_means([record]),
            "TFLOP/s": f"{rate:.{max(1, 2 - math.floor(math.log10(rate)))}f}" if rate else "",
            "calls": str(record.calls),
            "total ms": "" if total_ms is None else f"{total_ms:.4f}",
            "share": "" if share is None else f"{share:.1%}",
        }


def _particulars(record: Record, rivals: Sequence[Cost]) -> Row:
    """Only where a library's solvers are held against its Find."""
    shown = len(rivals) > 1 and any(rival.record.chosen_by_find for rival in rivals)
    cells = {
        "Find": "chosen" * record.chosen_by_find,
        "workspace": "" if record.workspace is None else str(record.workspace),
        "allowed": ",".join(record.allowed),
    }
    return {heading: cell * shown for heading, cell in cells.items()}


def _status(record: Record) -> Text:
    return Text(status_word(record), style=_STYLES.get(record.status, ""))


def _means(records: Sequence[Record]) -> Row:
    means: Row = {}
    for heading, figure in _FIGURES.items():
        values = list(filter(None, map(figure.of, records)))
        mean = statistics.geometric_mean(values) if len(values) > 1 else sum(values)  # the latter is far quicker
        means[heading] = f"{mean:.{figure.decimals}f}" if values else ""
    return means


def _groups(records: Sequence[Record]) -> list[tuple[tuple[str, str], list[Record]]]:
    """By type, layout and pass; by op and pass; and all. The time of a wrong result counts for nothing."""
    levels: list[dict[tuple[str, str], list[Record]]] = [defaultdict(list) for _ in range(3)]
    for record in records:
        if record.time_ms and record.rank < math.inf:
            pass_name = str(record.pass_name)
            keys = (str(record.family), pass_name), (f"all {record.op}", pass_name), ("all", "")
            for level, key in zip(levels, keys, strict=True):
                level[key].append(record)
    finer = [level for level, coarser in pairwise(levels) if len(level) > len(coarser)]
    return [group for level in (*finer, levels[-1]) for group in level.items()]
