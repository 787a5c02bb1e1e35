"""The tables at the end of a batch."""

import statistics
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from mdriver.harness.record import Record

_STYLES = {"passed": "green", "failed": "bold red", "crashed": "bold red", "invalid": "yellow", "unsupported": "yellow"}
_UNLIMITED = 1 << 20
_SPARED_IN_TURN = ("command", "floor ms", "peer ms", "solver", "GB/s")  # until a table fits the terminal

Row = dict[str, str | Text]  # by heading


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


def status_word(record: Record) -> str:
    """Scripts written for the original search for FAILED."""
    return {"failed": "FAILED", "crashed": "FAILED (crashed)"}.get(record.status, record.status)


class Summary:
    def __init__(self) -> None:
        self.records: list[Record] = []
        self._on_terminal = sys.stdout.isatty()
        # Users' text is never read as markup, and what is piped is never wrapped.
        width = None if self._on_terminal else _UNLIMITED
        self._console = Console(markup=False, highlight=False, emoji=False, width=width)

    def add(self, record: Record) -> None:
        """On a terminal each command is shown as it ends, with the number by which a narrow table refers to it."""
        self.records.append(record)
        if self._on_terminal:
            self._console.print(f"{len(self.records):>3}", _status(record), record.command, soft_wrap=True)

    def print(self) -> None:
        self._print_table([self._row(number, record) for number, record in enumerate(self.records, start=1)])
        self._print_table(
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

    def _print_table(self, rows: Sequence[Row]) -> None:
        if not rows:
            return
        headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
        roomy = self._console.options.update_width(_UNLIMITED)
        for spared in _SPARED_IN_TURN:
            if self._console.measure(self._table(headings, rows), options=roomy).maximum > self._console.width:
                headings = [heading for heading in headings if heading != spared]
        self._console.print(self._table(headings, rows))
        self._console.line()

    def _table(self, headings: Sequence[str], rows: Sequence[Row]) -> Table:
        columns = (Column(name, justify="right" if name in _FIGURES else "left", overflow="fold") for name in headings)
        table = Table(*columns, box=box.SIMPLE_HEAD if self._on_terminal else None, show_edge=False, pad_edge=False)
        for row in rows:
            table.add_row(*(row[heading] for heading in headings))
        return table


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
        if record.time_ms and record.status in ("passed", "unverified"):
            pass_name = str(record.pass_name)
            keys = (str(record.family), pass_name), (f"all {record.op}", pass_name), ("all", "")
            for level, key in zip(levels, keys, strict=True):
                level[key].append(record)
    finer = [level for level, coarser in pairwise(levels) if len(level) > len(coarser)]
    return [group for level in (*finer, levels[-1]) for group in level.items()]
