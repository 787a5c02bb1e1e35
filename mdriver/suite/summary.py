"""The tables at the end of a batch."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from mdriver.harness.record import Record

_STYLES = {"passed": "green", "failed": "bold red", "crashed": "bold red", "invalid": "yellow", "unsupported": "yellow"}


def _ratio(a: float | None, b: float | None) -> float | None:
    return a / b if a and b else None


# Heading, decimals, and the figure. A column appears when any record has its figure.
_FIGURES: tuple[tuple[str, int, Callable[[Record], float | None]], ...] = (
    ("ms", 4, lambda record: record.time_ms),
    ("GB/s", 1, lambda record: _ratio((record.bytes or 0) / 1e6, record.time_ms)),
    ("peer ms", 4, lambda record: record.peer_ms),
    ("speed vs peer", 2, lambda record: _ratio(record.peer_ms, record.time_ms)),
    ("floor ms", 4, lambda record: record.floor_ms),
    ("share of floor", 2, lambda record: _ratio(record.floor_ms, record.time_ms)),
)


def plain_console() -> Console:
    """Never wraps what is piped, and never reads users' text as markup."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 1 << 20
    return console


def status_word(record: Record) -> str:
    """Scripts written for the original search for FAILED."""
    return {"failed": "FAILED", "crashed": "FAILED (crashed)"}.get(record.status, record.status)


def print_summary(console: Console, records: Sequence[Record]) -> None:
    figures = [figure for figure in _FIGURES if any(figure[2](record) for record in records)]

    def table(*headings: str) -> Table:
        columns = [Column(heading, overflow="fold") for heading in headings]
        columns += [Column(heading, justify="right", min_width=7) for heading, _, _ in figures]
        return Table(*columns, box=box.SIMPLE_HEAD if console.is_terminal else None, pad_edge=False)

    def geometric_means(rows: Iterable[Record]) -> list[str]:
        columns = ((decimals, list(filter(None, map(figure, rows)))) for _, decimals, figure in figures)
        return [f"{statistics.geometric_mean(values):.{decimals}f}" if values else "" for decimals, values in columns]

    results = table("command", "pass", "solver", "status")
    for record in records:
        status = Text(status_word(record), style=_STYLES.get(record.status, ""))
        results.add_row(Text(record.command), record.pass_name, record.solver, status, *geometric_means([record]))
    console.print(results)

    if groups := _groups(records):
        means = table("geometric mean of", "pass", "rows")
        for (family, pass_name), rows in groups:
            means.add_row(family, pass_name, str(len(rows)), *geometric_means(rows))
        console.line()
        console.print(means)
    console.line()
    counts = Counter(map(status_word, records))
    console.print(f"{len(records)} in all: " + ", ".join(f"{count} {status}" for status, count in counts.items()))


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
