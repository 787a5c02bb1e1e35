"""The tables at the end of a batch."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from rich.text import Text

from mdriver.commands.text import status_word
from mdriver.harness.record import Record
from mdriver.suite.tables import Row, Tables

_STYLES = {"passed": "green", "failed": "bold red", "crashed": "bold red", "invalid": "yellow", "unsupported": "yellow"}
_SPARED_IN_TURN = ("command", "floor ms", "peer ms", "solver", "GB/s")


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


class Summary:
    def __init__(self) -> None:
        self.records: list[Record] = []
        self._tables = Tables(_FIGURES, _SPARED_IN_TURN)
        self._on_terminal, self._console = self._tables.on_terminal, self._tables.console

    def add(self, record: Record) -> None:
        """On a terminal each command is shown as it ends, with the number by which a narrow table refers to it."""
        self.records.append(record)
        if self._on_terminal:
            self._console.print(f"{len(self.records):>3}", _status(record), record.command, soft_wrap=True)

    def print(self) -> None:
        passes = groupby(enumerate(self.records, start=1), key=lambda row: (row[1].source, row[1].pass_name))
        ranked = (row for _, rows in passes for row in sorted(rows, key=lambda row: row[1].rank))  # for --solver all
        self._tables.print([self._row(number, record) for number, record in ranked])
        self._tables.print(
            [
                {"geometric mean of": family, "pass": pass_name, "rows": str(len(records)), **_means(records)}
                for (family, pass_name), records in _groups(self.records)
            ]
        )
        counts = ", ".join(f"{count} {word}" for word, count in Counter(map(status_word, self.records)).items())
        self._console.print(f"{len(self.records)} in all: {counts}")

    def _row(self, number: int, record: Record) -> Row:
        return {
            "#": str(number) if self._on_terminal else "",
            "command": record.command,
            "pass": record.pass_name or "",
            "solver": record.solver or "",
            "status": _status(record),
            **_means([record]),
        }


def _status(record: Record) -> Text:
    return Text(status_word(record), style=_STYLES.get(record.status, ""))


def _means(records: Sequence[Record]) -> Row:
    means: Row = {}
    for heading, figure in _FIGURES.items():
        values = list(filter(None, map(figure.of, records)))
        means[heading] = f"{statistics.geometric_mean(values):.{figure.decimals}f}" if values else ""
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
