"""Sets a run's records against those of its baselines, and says what speaks against the run."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mdriver.base.status import Status
from mdriver.base.text_file import name_of, on_disk
from mdriver.harness.record import Record
from mdriver.results.change import Change, Verdict, change_between
from mdriver.results.matching import matched
from mdriver.results.reading import read_results

_PLACES = {verdict: place for place, verdict in enumerate(Verdict)}


class Pair(NamedTuple):
    olds: Sequence[Record]  # one from each baseline that has it
    old: Record | None  # the one that stands for them: a sound one, with the lower median of their times
    new: Record | None
    change: Change | None  # where both have a time that counts

    @property
    def record(self) -> Record:
        record = self.new or self.old
        assert record
        return record

    @property
    def old_times(self) -> list[float]:
        return [old.rank for old in self.olds if _is_timed(old)]

    @property
    def old_ms(self) -> float | None:
        return self.old.time_ms if self.old else None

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
        """Without having passed in a baseline."""
        if not (self.new and self.new.status.needs_reproducing):
            return False
        return not any(old.status.ok or old.status is self.new.status for old in self.olds)

    @property
    def is_no_longer_verified(self) -> bool:
        unverified = self.new is not None and self.new.status is Status.UNVERIFIED
        return unverified and any(old.status is Status.PASSED for old in self.olds)

    @property
    def new_probe(self) -> str | None:
        """The one that alone fails the new run, if no baseline passed it."""
        if not (self.new and not self.new.status.ok and (probe := self.new.failed_probe)):
            return None
        passed = [old for old in self.olds if old.status is Status.PASSED]
        return probe if passed and not any(probe in old.probes for old in passed) else None


class Objection(NamedTuple):
    text: str
    allowed_by: str | None = None  # the end of an --allow- option's name
    pairs: Sequence[Pair] = ()  # none if it is about the comparison as a whole
    is_allowed: bool = False

    def __str__(self) -> str:
        if self.is_allowed:
            return f"allowed: {self.text}"
        return f"FAILED: {self.text}" + (f" (--allow-{self.allowed_by} lets that pass)" if self.allowed_by else "")


class Comparison:
    def __init__(
        self,
        baselines: dict[str, Sequence[Record]],
        new_name: str,
        new: Sequence[Record],
        threshold: float,
        allowed: Collection[str] = (),
        torn: bool = False,
    ) -> None:
        """`baselines` are by their files' names. `torn` says that the new run's file ends within a record."""
        self.old_names, self.new_name, self.threshold = list(baselines), new_name, threshold
        self._allowed, self._torn = allowed, torn
        pairs = (_pair(olds, record, threshold) for olds, record in _matched_in_all(baselines.values(), new))
        self.pairs = sorted(pairs, key=lambda one: (_PLACES[one.verdict], -one.change.ratio if one.change else 0))
        self.changes = [pair.change for pair in self.pairs if pair.change]
        self.counts = Counter(pair.verdict for pair in self.pairs)

    @property
    def mean_ratio(self) -> float | None:
        return statistics.geometric_mean(change.ratio for change in self.changes) if self.changes else None

    @property
    def passes(self) -> bool:
        return all(objection.is_allowed for objection in self.objections)

    @cached_property
    def objections(self) -> list[Objection]:
        found = (*self._about_rows(), *self._doubts())
        return [objection._replace(is_allowed=objection.allowed_by in self._allowed) for objection in found]

    def _about_rows(self) -> Iterator[Objection]:
        probes = [probe for pair in self.pairs if (probe := pair.new_probe)]
        cause = (
            f", {len(probes)} of them only by a probe that the baseline never ran ({', '.join(dict.fromkeys(probes))})"
        )
        kinds: list[tuple[str, str | None, Callable[[Pair], bool]]] = [
            ("slower", None, lambda pair: pair.verdict is Verdict.SLOWER),
            ("no longer passing" + cause * bool(probes), None, lambda pair: pair.verdict is Verdict.BROKEN),
            ("newly wrong or crashed", None, lambda pair: pair.fails_anew),
            ("no longer verified", "unverified", lambda pair: pair.is_no_longer_verified),
            ("of the baseline's rows missing", "missing", lambda pair: pair.new is None),
        ]
        for text, option, applies in kinds:
            if pairs := list(filter(applies, self.pairs)):
                yield Objection(f"{len(pairs)} {text}", option, pairs)

    def _doubts(self) -> Iterator[Objection]:
        if self._torn:
            yield Objection("the new run died as it wrote a record", "missing")
        unclear, untimed = self.counts[Verdict.UNCLEAR], self.counts[Verdict.UNTIMED]
        if not (self.changes or self.counts[Verdict.BROKEN]):
            yield Objection("nothing matched, so no times were compared", "no-match")
        elif 2 * (unclear + untimed) > len(self.changes) + untimed:
            yield Objection(f"most rows unclear ({unclear + untimed}); run with --noise 1 or a larger -i", "unclear")
        both = [(old, pair.new) for pair in self.pairs if pair.new for old in pair.olds]
        for difference in _differences((old.hardware, new.hardware) for old, new in both):
            yield Objection(f"the devices differ: {difference}", "other-device")
        for difference in _differences((old.timing, new.timing) for old, new in both):
            yield Objection(f"the timing methods differ: {difference}", "other-timing")


def read_comparison(
    old: Sequence[Path], new: Path, threshold: float, allowed: Collection[str], tell: Callable[[str], None]
) -> Comparison:
    distinct = {on_disk(path).resolve(): path for path in old}
    if len(distinct) > 1 and (itself := on_disk(new).resolve()) in distinct:  # as by a pattern
        del distinct[itself]
        tell(f"note: {name_of(new)} is the new run, and is left out of the baselines")
    baselines, run = {name_of(path): read_results(path) for path in distinct.values()}, read_results(new)
    for note in (note for stored in (*baselines.values(), run) for note in stored.notes):
        tell(note)
    records: dict[str, Sequence[Record]] = {name: stored.records for name, stored in baselines.items()}
    return Comparison(records, name_of(new), run.records, threshold, allowed, bool(run.torn))


def _matched_in_all(
    baselines: Iterable[Sequence[Record]], new: Sequence[Record]
) -> Iterator[tuple[Sequence[Record], Record | None]]:
    partners: dict[int, list[Record]] = defaultdict(list)
    missing: dict[object, list[Record]] = defaultdict(list)
    for baseline in baselines:
        repeats: Counter[object] = Counter()  # as after `--solver all`
        for old, record in matched(baseline, new):
            if old and record:
                partners[id(record)].append(old)
            elif old:
                repeats[problem := (old.label, old.pass_name)] += 1
                missing[problem, repeats[problem]].append(old)
    yield from ((partners.get(id(record), ()), record) for record in new)
    yield from ((olds, None) for olds in missing.values())


def _pair(olds: Sequence[Record], new: Record | None, threshold: float) -> Pair:
    if not (timed := sorted(filter(_is_timed, olds), key=lambda old: old.rank)):
        return Pair(olds, max(olds, key=lambda old: old.status.ok, default=None), new, None)
    old, times = timed[(len(timed) - 1) // 2], [one.rank for one in timed]
    return Pair(olds, old, new, change_between(old, new, threshold, times) if new and _is_timed(new) else None)


def _differences(pairs: Iterable[tuple[object, object]]) -> list[str]:
    differing = dict.fromkeys((old, new) for old, new in pairs if old and new and old != new)
    return [f"{old}; and now {new}" for old, new in differing]


def _is_timed(record: Record) -> bool:
    return 0 < record.rank < math.inf
