"""Sets a run's records against a baseline's, and says what speaks against the run."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from mdriver.base.status import Status
from mdriver.harness.record import Record
from mdriver.results.change import Change, Verdict, change_between
from mdriver.results.matching import matched


class Pair(NamedTuple):
    old: Record | None
    new: Record | None
    change: Change | None = None  # where both have a time that counts

    @property
    def record(self) -> Record:
        record = self.new or self.old
        assert record
        return record

    @property
    def verdict(self) -> Verdict:
        if self.change:
            return self.change.verdict
        if not (self.old and self.new):
            return Verdict.NEW if self.new else Verdict.MISSING
        if self.old.status.ok:
            return Verdict.UNTIMED if self.new.status.ok else Verdict.BROKEN
        return Verdict.FIXED if self.new.status.ok else Verdict.NO_RESULT

    @property
    def fails_anew(self) -> bool:
        """Without having passed in the baseline."""
        if not (self.new and self.new.status.needs_reproducing):
            return False
        return not (self.old and (self.old.status.ok or self.old.status is self.new.status))

    @property
    def new_probe(self) -> str | None:
        """The one that alone fails the new run, if the baseline never ran it."""
        probe = self.new.failed_probe if self.new and not self.new.status.ok else None
        return probe if self.old and self.old.status is Status.PASSED and probe not in self.old.probes else None


class Objection(NamedTuple):
    text: str
    allowed_by: str | None = None  # the end of an --allow- option's name


class Comparison:
    def __init__(self, old: Sequence[Record], new: Sequence[Record], threshold: float, torn: bool = False) -> None:
        """`torn` says that the new run's file ends within a record."""
        self._torn = torn
        self.pairs = [
            Pair(a, b, change_between(a, b, threshold) if a and b and _is_timed(a) and _is_timed(b) else None)
            for a, b in matched(old, new)
        ]
        self.changes = [pair.change for pair in self.pairs if pair.change]
        self._counts = Counter(pair.verdict for pair in self.pairs)

    @property
    def mean_ratio(self) -> float | None:
        return statistics.geometric_mean(change.ratio for change in self.changes) if self.changes else None

    def count(self, verdict: Verdict) -> int:
        return self._counts[verdict]

    def objections(self) -> Iterator[Objection]:
        both = [(old, new) for old, new, _ in self.pairs if old and new]
        if count := self.count(Verdict.SLOWER):
            yield Objection(f"{count} slower")
        if count := self.count(Verdict.BROKEN):
            probes = [pair.new_probe for pair in self.pairs if pair.new_probe]
            names = ", ".join(dict.fromkeys(probes))
            cause = f", {len(probes)} of them only by a probe that the baseline never ran ({names})"
            yield Objection(f"{count} no longer passing" + cause * bool(probes))
        if count := sum(pair.fails_anew for pair in self.pairs):
            yield Objection(f"{count} newly wrong or crashed")
        if count := sum((old.status, new.status) == (Status.PASSED, Status.UNVERIFIED) for old, new in both):
            yield Objection(f"{count} no longer verified", "unverified")
        if count := self.count(Verdict.MISSING):
            yield Objection(f"{count} of the baseline's rows missing", "missing")
        if self._torn:
            yield Objection("the new run died as it wrote a record", "missing")
        unclear, untimed = self.count(Verdict.UNCLEAR), self.count(Verdict.UNTIMED)
        if not (self.changes or self.count(Verdict.BROKEN)):
            yield Objection("nothing matched, so no times were compared", "no-match")
        elif 2 * (unclear + untimed) > len(self.changes) + untimed:
            yield Objection(f"most rows unclear ({unclear + untimed}); run with --noise 1 or a larger -i", "unclear")
        for difference in _differences((old.hardware, new.hardware) for old, new in both):
            yield Objection(f"the devices differ: {difference}", "other-device")
        for difference in _differences((old.timing, new.timing) for old, new in both):
            yield Objection(f"the timing methods differ: {difference}", "other-timing")


def _differences(pairs: Iterable[tuple[object, object]]) -> list[str]:
    differing = dict.fromkeys((old, new) for old, new in pairs if old and new and old != new)
    return [f"{old}; and now {new}" for old, new in differing]


def _is_timed(record: Record) -> bool:
    return 0 < record.rank < math.inf
