"""Reads a run from each file, puts the runs in order, and follows each problem through them."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from mdriver.base.errors import UsageError, abridged
from mdriver.base.status import Status
from mdriver.base.text_file import name_of, on_disk
from mdriver.harness.record import Record
from mdriver.results.reading import read_results

MOST_RUNS = 2000  # the search for steps grows with their square
MOST_RECORDS = 5_000_000
_TELLING_APART = ("solver", "device", "timing")

Facts = dict[str, str]  # what may change with a time: the solver, the device, the timing method and each version


class Run(NamedTuple):
    file: str
    started: datetime | None
    tags: dict[str, str]

    @property
    def when(self) -> str:
        return f"{self.started:%Y-%m-%d %H:%M}" if self.started else ""

    @property
    def tag_text(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.tags.items())


class Observation(NamedTuple):
    """As much of a record as a history needs."""

    status: Status
    ms: float | None  # of a sound result
    facts: Facts
    core_mhz: int | None
    throttled: bool | None
    message: str
    reproduce: str | None


class Problem(NamedTuple):
    command: str
    pass_name: str | None
    among: str  # what tells it from others of that command and pass in one run, such as its solver
    seen: dict[int, Observation]  # by run, in order


_Contents = dict[tuple[str, str | None], list[Observation]]


def read_runs(paths: Sequence[Path], tell: Callable[[str], None]) -> tuple[list[Run], list[Problem]]:
    paths = list({on_disk(path).resolve(): path for path in paths}.values())
    if len(paths) > MOST_RUNS:
        raise UsageError(f"a history has at most {MOST_RUNS:,} runs, and these are {len(paths):,}; give the latest")
    found, count, facts_of = [], 0, functools.cache(_facts)
    for path in paths:
        stored, name = read_results(path), name_of(path)
        for note in stored.notes:
            tell(note)
        if (count := count + len(stored.records)) > MOST_RECORDS:
            raise UsageError(f"a history has at most {MOST_RECORDS:,} records; give fewer files")
        if stored.records:
            found.append((_run_of(name, stored.records), _contents(stored.records, facts_of)))
        else:
            tell(f"{name}: note: it holds no records, and is left out")
    if not found:
        raise UsageError(f"there is no history: no whole record in {abridged(list(map(name_of, paths)), 5)}")
    found.sort(key=lambda one: _place_in_time(one[0]))
    if undated := [run.file for run, _ in found if not run.started]:
        tell(f"note: runs without a start time come first, in the order of their names: {abridged(undated, 3)}")
    by_pass: dict[tuple[str, str | None], dict[int, list[Observation]]] = defaultdict(dict)
    for number, (_, contents) in enumerate(found):
        for key, observations in contents.items():
            by_pass[key][number] = observations
    return [run for run, _ in found], [one for key, seen in by_pass.items() for one in _problems(*key, seen)]


def _run_of(name: str, records: Sequence[Record]) -> Run:
    tags = {key: value for record in records for key, value in record.tags.items()}
    times = (_time_in(name, text) for text in {record.started for record in records} if text)
    return Run(name, min(times, default=None), tags)


def _time_in(name: str, text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text.replace("Z", "+00:00"))
        return time.astimezone(timezone.utc) if time.tzinfo else time.replace(tzinfo=timezone.utc)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{name}: a record is damaged: its `started` is {text!r:.80}, and no ISO 8601 time") from error


def _place_in_time(run: Run) -> tuple[datetime, list[str]]:
    """Only older releases wrote no start time. In a name, night-9 comes before night-10."""
    name = [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", run.file)]
    return run.started or datetime.min.replace(tzinfo=timezone.utc), name


def _contents(records: Sequence[Record], facts_of: Callable[..., Facts]) -> _Contents:
    contents = defaultdict(list)
    for record in records:
        settings = tuple(record.versions.items()), tuple(record.exported.items())
        facts = facts_of(record.kernels, record.solver, record.hardware, record.timing, *settings)
        clocks, ms = record.clocks, (record.time_ms or None) if record.status.ok else None
        speed = (clocks.core_mhz, clocks.throttled) if clocks else (None, None)
        observation = Observation(record.status, ms, facts, *speed, record.message, record.reproduce)
        contents[record.label, record.pass_name].append(observation)
    return contents


def _facts(
    kernels: str | None,
    solver: str | None,
    hardware: str | None,
    timing: object,
    versions: Sequence[tuple[str, str]],
    exported: Sequence[tuple[str, str]],
) -> Facts:
    owned = f"{kernels}:{solver}" if solver and kernels not in (None, "mdriver") else solver
    facts = {"solver": owned, "device": hardware, "timing": timing, **dict(versions)}
    if hardware:  # or else it never ran, and its variables are unknown
        facts["variables"] = " ".join(f"{name}={value}" for name, value in sorted(exported)) or "none"
    return {name: str(fact) for name, fact in facts.items() if fact}


def _problems(command: str, pass_name: str | None, seen: dict[int, list[Observation]]) -> Iterator[Problem]:
    """Several where most runs have several records of the pass, as after `--solver all`."""
    crowded = [rivals for rivals in seen.values() if len(rivals) > 1]

    def tells_apart(name: str) -> bool:
        return 2 * sum(len({one.facts.get(name) for one in rivals} - {None}) > 1 for rivals in crowded) > len(seen)

    names = list(filter(tells_apart, _TELLING_APART))

    def among(one: Observation) -> str:
        return "; ".join([one.facts[name] for name in names if name in one.facts])

    apart: dict[str, dict[int, Observation]] = {among(one): {} for rivals in seen.values() for one in rivals}
    if len(apart) > 1:
        apart.pop("", None)
    for run, rivals in seen.items():
        # One that stopped before it had a solver stands for those that the run lacks.
        lacking = apart.keys() - set(map(among, rivals)) or apart.keys()
        # Of those that are still alike, a failure counts, or else the fastest.
        for one in sorted(rivals, key=lambda one: (one.status.ok, one.ms is None, one.ms)):
            for kind in [among(one)] if among(one) in apart else lacking:
                apart[kind].setdefault(run, one)
    return (Problem(command, pass_name, kind, its) for kind, its in apart.items())
