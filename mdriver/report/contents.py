"""What a report says, whatever its format."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mdriver.base.errors import UsageError
from mdriver.base.status import Status
from mdriver.base.text_file import name_of
from mdriver.harness.record import Record
from mdriver.report.text import duration
from mdriver.results.diagnoses import troubled
from mdriver.results.figures import counted
from mdriver.results.ranking import Cost, by_cost
from mdriver.results.reading import read_results
from mdriver.results.sweeps import Sweeps
from mdriver.shrink.text import details

FAILURES = (Status.FAILED, Status.CRASHED, Status.INCOMPLETE, Status.INVALID)
_STATUSES = (*FAILURES, Status.PASSED, Status.UNVERIFIED, Status.UNSUPPORTED)
_PLACE = {
    **{status: place for place, status in enumerate(_STATUSES)},
    Status.UNVERIFIED: _STATUSES.index(Status.PASSED),
}


class Headline(NamedTuple):
    figure: str
    meaning: str


class Report:
    def __init__(self, records: Sequence[Record], files: Sequence[str], notes: Sequence[str]) -> None:
        self.records, self.files, self.notes = records, files, notes
        self.sweeps = Sweeps(records)
        if self.sweeps:
            passes = [rivals for series in self.sweeps.series for rivals in series.points]
            passes += by_cost(record for record in records if record.is_skipped)
        else:
            passes = by_cost(records)
        ranked = (cost for rivals in passes for cost in rivals)
        self.rows = sorted(ranked, key=lambda cost: _PLACE[cost.record.status])
        self.failures = [row.record for row in self.rows if row.record.status in FAILURES]
        self.ranked = [row for row in self.rows if row.total_ms is not None]
        self.total_ms = sum_of_totals(self.ranked)

    @cached_property
    def counts(self) -> dict[Status, int]:
        counts = Counter(record.status for record in self.records)
        return {status: counts[status] for status in _STATUSES if counts[status]}

    @cached_property
    def by_hardware(self) -> dict[str, list[Record]]:
        found = defaultdict(list)
        for record in self.records:
            if hardware := record.hardware:
                found[hardware].append(record)
        return dict(sorted(found.items()))

    @cached_property
    def kernels(self) -> list[str]:
        return distinct(record.kernels for record in self.records)

    @cached_property
    def peers(self) -> list[str]:
        return distinct(record.peer for record in self.records)

    @cached_property
    def troubled(self) -> list[Record]:
        return troubled(row.record for row in self.rows)

    @property
    def devices(self) -> list[str]:
        """What ran where, for each."""
        return [_device_sentence(hardware, records) for hardware, records in self.by_hardware.items()]

    @property
    def caveats(self) -> list[str]:
        applies = {
            "A pass or a time of mdriver's own kernels says nothing about MIOpen.": "mdriver" in self.kernels,
            "Totals, shares and means are over all devices together.": len(self.by_hardware) > 1,
        }
        return [caveat for caveat, holds in applies.items() if holds]

    @property
    def headlines(self) -> list[Headline]:
        found = []
        if self.ranked and not self.sweeps:
            calls = counted(sum(row.record.calls for row in self.ranked), "call", "calls")
            found.append(Headline(duration(self.total_ms), f"in all, for {calls} of {_passes(len(self.ranked))}"))
        if speeds := self._figures(lambda record: record.speed_against_peer):
            meaning = f"speed against the peer, geometric mean of {_passes(len(speeds))}"
            found.append(Headline(f"{statistics.geometric_mean(speeds):.2f}", meaning))
        if shares := self._figures(lambda record: record.share_of_floor):
            meaning = f"share of the floor, geometric mean of {_passes(len(shares))}"
            found.append(Headline(f"{statistics.geometric_mean(shares):.2f}", meaning))
        return found

    def _figures(self, of: Callable[[Record], float | None]) -> list[float]:
        return [figure for row in self.ranked if (figure := of(row.record)) and math.isfinite(figure)]


def read_report(paths: Sequence[Path]) -> Report:
    records: list[Record] = []
    gaps: list[Record] = []
    notes: list[str] = []
    for path in paths:
        stored, name = read_results(path), name_of(path)
        records += stored.records
        gaps += [Record("", status=Status.INCOMPLETE, message=note, source=name, calls=0) for note in stored.notes]
        notes += stored.notes or [f"{name}: note: it holds no records"] * (not stored.records)  # as may a shard
    if not records:
        raise UsageError(f"there is nothing to report: no whole record in {', '.join(map(name_of, paths))}")
    return Report([*records, *gaps], [name_of(path) for path in paths], notes)


def explanation(record: Record) -> str:
    reproduce = record.reproduce and f"reproduce: {record.reproduce}"
    return "\n".join(filter(None, (record.message, reproduce, *details(record.shrunk))))


def sum_of_totals(rows: Iterable[Cost]) -> float:
    return math.fsum(row.total_ms or 0 for row in rows)


def distinct(values: Iterable[object]) -> list[str]:
    return sorted({str(value) for value in values if value})


def _passes(count: int) -> str:
    return counted(count, "pass", "passes")


def _device_sentence(hardware: str, records: Sequence[Record]) -> str:
    parts = [hardware]
    if kernels := distinct(record.kernels for record in records):
        parts.append(f"kernels by {', '.join(kernels)}")
    if records[0].backend == "cpu":
        parts.append("the times are a processor's, not a GPU's")
    return "; ".join(parts)
