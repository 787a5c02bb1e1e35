"""Carries on from the records that an earlier run has left."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from mdriver.errors import UsageError
from mdriver.harness.record import Record
from mdriver.harness.settings import ALL_SOLVERS, PORTABLE_SOLVERS, Settings, names_a_file
from mdriver.suite.batch.entries import Entry, Pass

_WAY_OUT = "give --json another file, or start afresh with --force in place of --resume"


class Resumption:
    def __init__(self, stored: Sequence[Record], entries: Sequence[Entry]) -> None:
        """Raises if one of this batch's problems was run in another way."""
        self._sources = {(r.hardware, str(r.versions)): r for r in stored if r.backend}  # one record of each kind
        self._known: set[str | None] = set()
        self._unclaimed: dict[tuple[str, str | None], list[Record]] = defaultdict(list)
        for record in stored:
            self._unclaimed[record.command, None if record.passes else record.pass_name].append(record)
        self._check_methods(stored, [one for entry in entries for one in entry.passes])
        self.records: list[Record] = []  # those that belong to this batch
        self.remaining = self._remaining(entries)

    @staticmethod
    def _check_methods(stored: Sequence[Record], passes: Sequence[Pass]) -> None:
        asked = {_method_of(one.job.settings): one.job.settings for one in passes}
        for record in stored:
            if record.timing and asked and not any(_timed_as(record, settings) for settings in asked.values()):
                noise = f", --noise {record.noise.asked:g}" if record.noise else ""
                raise _refusal(f"has another timing method ({record.timing}{noise})")

    def check_devices(self, devices: Sequence[Record]) -> None:
        """Each is a blank record, as a device would fill it in."""
        for earlier in self._sources.values():
            if all(differences := [_difference(earlier, device) for device in devices]):
                raise _refusal(str(differences[0]))
        self._known = {device.hardware for device in devices}

    def check_newcomer(self, record: Record) -> None:
        """For a device that was not known at the start: a driver names it only as it runs."""
        if record.hardware and record.hardware not in self._known:
            differences = [_difference(earlier, record) for earlier in self._sources.values()]
            if differences and all(differences):
                raise _refusal(str(differences[0]))

    def _remaining(self, entries: Sequence[Entry]) -> list[Entry]:
        remaining = list(entries)
        for same_place in (True, False):  # a problem may stand twice, with other options; or its file may have moved
            remaining = [entry for entry in remaining if not self._finish(entry, same_place)]
        return remaining

    def _finish(self, entry: Entry, same_place: bool) -> bool:
        def candidates(command: str, pass_name: str | None) -> Iterator[Record]:
            return (r for r in self._unclaimed[command, pass_name] if r.source == entry.line.place or not same_place)

        if not entry.passes:
            return bool(self._claim(list(candidates(entry.line.text, None))[:1]))
        for one in entry.passes:
            problem, settings = one.job
            fitting = [record for record in candidates(problem.command, problem.pass_name) if _ran_as(record, settings)]
            several = settings.solver == ALL_SOLVERS or problem.pass_name is None
            one.stored = one.stored or self._claim(fitting if several else fitting[:1])
        entry.passes = [one for one in entry.passes if not _is_finished(one)]
        return not entry.passes

    def _claim(self, records: list[Record]) -> list[Record]:
        for record in records:
            self._unclaimed[record.command, None if record.passes else record.pass_name].remove(record)
        self.records += records
        return records


def _is_finished(one: Pass) -> bool:
    """With `--solver all`, only the device can tell whether a solver is left."""
    stored = {record.pass_name for record in one.stored}
    return bool(stored) and stored >= set(one.stored[0].passes) and one.job.settings.solver != ALL_SOLVERS


def _ran_as(record: Record, settings: Settings) -> bool:
    solver = settings.solver
    if record.status == "unverified" and settings.verify:
        return False
    if solver in (None, ALL_SOLVERS, PORTABLE_SOLVERS) or record.solver is None:
        return True
    return record.kernels == Path(solver).name if solver and names_a_file(solver) else record.solver == solver


def _method_of(settings: Settings) -> tuple[object, ...]:
    return settings.cold, settings.graph, settings.noise, settings.hold


def _timed_as(record: Record, settings: Settings) -> bool:
    method = record.timing
    assert method
    hold = method.hold != "off" if method.clock == "events" else settings.hold
    return (method.cache == "cold", method.graph, record.noise and record.noise.asked, hold) == _method_of(settings)


def _difference(earlier: Record, now: Record) -> str | None:
    if earlier.backend != now.backend or (earlier.device and now.device and earlier.hardware != now.hardware):
        return f"is from another device: {earlier.hardware or earlier.backend}, and not {now.hardware or now.backend}"
    for name, version in earlier.versions.items():
        if now.versions.get(name, version) != version:
            return f"is from another version of {name}: {version}, and not {now.versions[name]}"
    return None


def _refusal(what: str) -> UsageError:
    return UsageError(f"--resume: the result file {what}; {_WAY_OUT}")
