"""Carries on from the records that an earlier run has left."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from mdriver.base.errors import UsageError
from mdriver.batch.entries import Entry, Pass
from mdriver.harness.record import Record
from mdriver.harness.settings import ALL_SOLVERS, Settings

_WAY_OUT = "give --json another file, or start afresh with --force in place of --resume"


class Resumption:
    def __init__(self, stored: Sequence[Record], entries: Sequence[Entry]) -> None:
        """Raises if they were timed in another way, or one of this batch's problems was run in another."""
        self._sources = {_source(record): record for record in stored if record.backend}
        self._unclaimed: dict[tuple[str, str | None], list[Record]] = defaultdict(list)
        for record in stored:
            self._unclaimed[record.command, None if record.passes else record.pass_name].append(record)
        _check_methods(stored, [one.job.settings for entry in entries for one in entry.passes])
        self.records: list[Record] = []  # those that belong to this batch
        self.remaining = [entry for entry in entries if not self._finish(entry)]
        for one in (one for entry in self.remaining for one in entry.passes):
            if others := self._unclaimed[one.job.problem.command, one.job.problem.pass_name]:
                raise _refusal(f"has `{others[0].command}` with other options, another seed, or unverified")

    def check_devices(self, devices: Sequence[Record]) -> None:
        """Each is a blank record, as a device would fill it in."""
        for earlier in list(self._sources.values()):
            if all(differences := [_difference(earlier, device) for device in devices]):
                raise _refusal(str(differences[0]))
        if self._sources:  # they join the batch, whether or not they had finished anything
            self._sources |= {_source(d): d for d in devices if all(_difference(e, d) for e in self._sources.values())}

    def check_record(self, record: Record) -> None:
        """For what was not known at the start: a worker may join later, and a driver tells more as it runs."""
        differences = [_difference(earlier, record) for earlier in self._sources.values()]
        if record.backend and differences and all(differences):
            raise _refusal(str(differences[0]))

    def _finish(self, entry: Entry) -> bool:
        """Takes away what is stored of it, and says whether that was all."""
        if not entry.passes:
            self.records += (stored := self._unclaimed.pop((entry.line.text, None), []))
            return bool(stored)
        for one in entry.passes:
            problem, settings = one.job
            candidates = self._unclaimed[problem.command, problem.pass_name]
            one.stored = [record for record in candidates if _ran_as(record, settings)]
            candidates[:] = [record for record in candidates if not _ran_as(record, settings)]
            self.records += [replace(record, calls=one.calls) for record in one.stored]  # the log may have grown
        entry.passes = [one for one in entry.passes if not _is_finished(one)]
        return not entry.passes


def _is_finished(one: Pass) -> bool:
    """With `--solver all`, only the device can tell whether a solver is left."""
    stored = {record.pass_name for record in one.stored}
    return bool(stored) and stored >= set(one.stored[0].passes) and one.job.settings.solver != ALL_SOLVERS


def _ran_as(record: Record, settings: Settings) -> bool:
    return record.manner in (None, settings.manner) and not (record.status == "unverified" and settings.verify)


def _check_methods(stored: Sequence[Record], asked: Sequence[Settings]) -> None:
    methods = {(settings.cold, settings.graph, settings.noise, settings.hold) for settings in asked}
    for record in stored:
        if (timing := record.timing) and methods:
            noise = record.noise.asked if record.noise else None
            holds = [timing.hold != "off"] if timing.clock == "events" else [True, False]
            if not any((timing.cache == "cold", timing.graph, noise, hold) in methods for hold in holds):
                raise _refusal(f"has another timing method ({timing}{f', --noise {noise:g}' if noise else ''})")


def _source(record: Record) -> object:
    return record.backend, record.hardware, str(record.versions)


def _difference(earlier: Record, now: Record) -> str | None:
    if earlier.backend != now.backend or (earlier.device and now.device and earlier.hardware != now.hardware):
        return f"is from another device: {earlier.hardware or earlier.backend}, and not {now.hardware or now.backend}"
    for name, version in earlier.versions.items():
        if now.versions.get(name, version) != version:
            return f"is from another version of {name}: {version}, and not {now.versions[name]}"
    return None


def _refusal(what: str) -> UsageError:
    return UsageError(f"--resume: the result file {what}; {_WAY_OUT}")
