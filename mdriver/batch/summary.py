"""The tables at the end of a batch."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import click

from mdriver.base.notes import placed_once
from mdriver.batch.rows import NUMERIC, SPARED_IN_TURN, means_of, outcome_word, row_of, styled_status
from mdriver.batch.sweep_summary import print_sweeps
from mdriver.commands.lib.text import device_line
from mdriver.harness.record import Record
from mdriver.results import diagnoses
from mdriver.results.ranking import Cost, by_cost
from mdriver.results.sweeps import Sweeps
from mdriver.results.tables import Tables


class Summary:
    def __init__(self, top: int | None) -> None:
        self._records: list[Record] = []
        self._top = top
        self._tables = Tables(NUMERIC, SPARED_IN_TURN)
        self._on_terminal, self._console = self._tables.on_terminal, self._tables.console

    def add(self, record: Record) -> None:
        """On a terminal each command is shown as it ends, with the number by which a narrow table refers to it."""
        self._records.append(record)
        if self._on_terminal:
            self._tables.print_line(f"{len(self._records):>3}", styled_status(record), record.label)

    def print(self) -> None:
        records = self._records
        headings = dict.fromkeys(device_line(record) for record in records if record.kernels)
        headings |= dict.fromkeys(f"peer: {record.peer}" for record in records if record.peer and record.peer_ms)
        for line in (*headings, *placed_once((record.source, note) for record in records for note in record.notes)):
            click.echo(line)
        ranked = by_cost(record for record in records if not record.is_skipped)
        if sweeps := Sweeps(records):
            print_sweeps(sweeps, self._top)
        else:
            self._print_ranking(ranked)
        self._print_diagnoses([best.record for best, *_ in ranked])
        counts = ", ".join(f"{count} {word}" for word, count in Counter(map(outcome_word, records)).items())
        self._console.print(f"{len(records)} in all: {counts or 'this shard has no command'}")

    def _print_ranking(self, ranked: Sequence[Sequence[Cost]]) -> None:
        numbers = {id(record): number for number, record in enumerate(self._records, start=1)}
        places = Counter((best.record.label, best.record.pass_name) for best, *_ in ranked)
        ambiguous = max(places.values(), default=0) > 1  # as with two seeds
        self._tables.print(
            [
                {"#": str(numbers[id(cost.record)]) * self._on_terminal}
                | row_of(cost, rivals)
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
                {"geometric mean of": family, "pass": pass_name, "rows": str(len(group)), **means_of(group)}
                for (family, pass_name), group in _groups(self._records)
            ]
        )

    def _print_diagnoses(self, ranked: Sequence[Record]) -> None:
        """--top hides warnings with their rows, but never a fault."""
        if records := diagnoses.troubled([*ranked[: self._top], *filter(diagnoses.has_fault, ranked)]):
            self._tables.print_line(f"{diagnoses.HEADING}. {diagnoses.caveat(records)}")
            for record in records:
                self._tables.print_line(f"{record.source}: {record.label}")
                for remark in diagnoses.remarks(record):
                    self._tables.print_line(" ", remark)
            self._console.line()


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
