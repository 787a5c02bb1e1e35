"""Carries on from the records that an earlier run has left."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from mdriver.base.errors import UsageError
from mdriver.base.status import Status
from mdriver.batch.entries import Entry, Item
from mdriver.harness.job import Job, Timing
from mdriver.harness.record import Cache, Clock, Hold, Origin, Record

_WAY_OUT = "give --json another file, or start afresh with --force in place of --resume"


class Resumption:
    def __init__(self, stored: Sequence[Record], entries: Sequence[Entry]) -> None:
        """Raises if they were timed in another way, or one of this batch's problems was run in another."""
        self._origins = {_identity(record.origin): record.origin for record in stored if record.backend}
        self._unclaimed: dict[tuple[str, str | None], list[Record]] = defaultdict(list)
        for record in stored:
            self._unclaimed[record.command, None if record.passes else record.pass_name].append(record)
        _check_methods(stored, [item.job.timing for entry in entries for item in entry.items])
        self.records: list[Record] = []  # those that belong to this batch
        self.remaining = [entry for entry in entries if not self._finish(entry)]
        for item in (item for entry in self.remaining for item in entry.items):
            if others := self._unclaimed[item.job.problem.command, item.job.problem.pass_name]:
                raise _refusal(f"has `{others[0].command}` with other options, another seed, or unverified")

    def check_devices(self, devices: Sequence[Origin]) -> None:
        for earlier in list(self._origins.values()):
            if all(differences := [_difference(earlier, device) for device in devices]):
                raise _refusal(str(differences[0]))
        if self._origins:  # they join the batch, whether or not they had finished anything
            self._origins |= {
                _identity(d): d for d in devices if all(_difference(e, d) for e in self._origins.values())
            }

    def check_record(self, record: Record) -> None:
        """For what was not known at the start: a worker may join later, and a driver tells more as it runs."""
        differences = [_difference(earlier, record.origin) for earlier in self._origins.values()]
        if record.backend and differences and all(differences):
            raise _refusal(str(differences[0]))

    def _finish(self, entry: Entry) -> bool:
        """Takes away what is stored of it, and says whether that was all."""
        if not entry.items:
            self.records += (stored := self._unclaimed.pop((entry.line.text, None), []))
            return bool(stored)
        for item in entry.items:
            problem = item.job.problem
            candidates = self._unclaimed[problem.command, problem.pass_name]
            item.stored = [record for record in candidates if _ran_as(record, item.job)]
            candidates[:] = [record for record in candidates if not _ran_as(record, item.job)]
            self.records += [replace(record, calls=item.calls) for record in item.stored]  # the log may have grown
        entry.items = [item for item in entry.items if not _is_finished(item)]
        return not entry.items


def _is_finished(item: Item) -> bool:
    """With `--solver all`, only the device can tell whether a solver is left."""
    stored = {record.pass_name for record in item.stored}
    return bool(stored) and stored >= set(item.stored[0].passes) and not item.job.selection.each_solver


def _ran_as(record: Record, job: Job) -> bool:
    return record.manner in (None, job.manner) and not (record.status is Status.UNVERIFIED and job.checking.verify)


def _check_methods(stored: Sequence[Record], asked: Sequence[Timing]) -> None:
    methods = {(settings.cold, settings.graph, settings.noise, settings.hold) for settings in asked}
    for record in stored:
        if (timing := record.timing) and methods:
            noise = record.noise.asked if record.noise else None
            holds = [timing.hold is not Hold.OFF] if timing.clock is Clock.EVENTS else [True, False]
            if not any((timing.cache is Cache.COLD, timing.graph, noise, hold) in methods for hold in holds):
                raise _refusal(f"has another timing method ({timing}{f', --noise {noise:g}' if noise else ''})")


def _identity(origin: Origin) -> object:
    return origin.backend, origin.hardware, str(origin.versions)


def _difference(earlier: Origin, now: Origin) -> str | None:
    if earlier.backend != now.backend or (earlier.device and now.device and earlier.hardware != now.hardware):
        return f"is from another device: {earlier.hardware or earlier.backend}, and not {now.hardware or now.backend}"
    for name, version in earlier.versions.items():
        if now.versions.get(name, version) != version:
            return f"is from another version of {name}: {version}, and not {now.versions[name]}"
    return None


def _refusal(what: str) -> UsageError:
    return UsageError(f"--resume: the result file {what}; {_WAY_OUT}")
