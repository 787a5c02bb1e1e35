"""Carries on from the records that an earlier run has left."""

import functools
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from mdriver.base import digests
from mdriver.base.errors import MdriverError, UsageError
from mdriver.base.status import Status
from mdriver.batch.entries import Entry, Item
from mdriver.core.environment import with_variables
from mdriver.harness.job import Job, Timing
from mdriver.harness.record import NOT_VERIFIABLE, Cache, Clock, Hold, Origin, Record, Sweep

_WAY_OUT = "give --json another file, or start afresh with --force in place of --resume"


class Resumption:
    def __init__(self, stored: Sequence[Record], entries: Sequence[Entry]) -> None:
        """Raises if they were timed in another way, or one of this batch's problems was run in another."""
        self._origins = {_identity(record.origin): record.origin for record in stored if record.backend}
        # By problem, and then by manner.
        self._unclaimed: dict[object, dict[str | None, list[Record]]] = defaultdict(lambda: defaultdict(list))
        self._refusals: dict[str, list[Record]] = defaultdict(list)  # of lines that could not be read
        for record in stored:
            problem = record.label, None if record.passes else record.pass_name
            (self._unclaimed[problem][record.manner] if record.op else self._refusals[record.label]).append(record)
        _check_methods(stored, [item.job.timing for entry in entries for item in entry.items])
        self.records: list[Record] = []  # those that belong to this batch
        self.outdated: list[Record] = []  # and those that it will replace
        self._causes: Counter[str] = Counter()
        self._digest_of = functools.cache(lambda path: digests.of_file(Path(path)))
        self.remaining = [entry for entry in entries if not self._finish(entry)]
        for item in (item for entry in self.remaining for item in entry.items):
            if of_other_sweeps := self._of_problem(item.job).pop(item.job.manner, []):
                self.outdated += of_other_sweeps
                self._causes["the axes of the sweep have changed"] += len(of_other_sweeps)
            for others in self._of_problem(item.job).values():
                raise _in_another_manner(others[0])

    @property
    def notes(self) -> list[str]:
        return [f"note: {count} of its records will run again, as {cause}" for cause, count in self._causes.items()]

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
        if self._keep_refusal(entry):
            return True
        for item in entry.items:
            for record in self._claim(item.job, entry.sweep):
                if record.status is Status.UNVERIFIED and item.job.checking.verify and record.message != NOT_VERIFIABLE:
                    raise _in_another_manner(record)
                if cause := self._why_outdated(record, item.job):
                    self.outdated.append(record)
                    self._causes[cause] += 1
                else:
                    item.stored.append(record)
            self.records += [entry.as_logged(record, item) for record in item.stored]
        entry.items = [item for item in entry.items if not _is_finished(item)]
        return not (entry.items or isinstance(entry.request, MdriverError))

    def _of_problem(self, job: Job) -> dict[str | None, list[Record]]:
        return self._unclaimed[with_variables(job.environment, job.problem.command), job.problem.pass_name]

    def _claim(self, job: Job, sweep: Sweep | None) -> list[Record]:
        """Several points of a sweep can be one problem, and each has its own records of it."""
        stored = self._of_problem(job).pop(job.manner, [])
        if others := [record for record in stored if record.sweep != sweep]:
            self._of_problem(job)[job.manner] = others
        return [record for record in stored if record.sweep == sweep]

    def _keep_refusal(self, entry: Entry) -> bool:
        """The record of a line that could not be read, if that is still so."""
        refusals = self._refusals.pop(str(entry.line), [])
        same = isinstance(entry.request, MdriverError) and [one.message for one in refusals] == [str(entry.request)]
        if same:
            self.records += [entry.as_logged(record, None) for record in refusals]
        else:
            self.outdated += refusals
        return same

    def _why_outdated(self, record: Record, job: Job) -> str | None:
        for path, digest in record.files.items():
            if digest == digests.UNKNOWN:
                return f"there is no telling whether {path} has changed"
            if self._digest_of(path) != digest:
                return f"{path} has changed"
        # A crash takes the list of the solver's files with it.
        users_crash = record.status is Status.CRASHED and any(one.runs_users_code for one in job.providers)
        if record.retryable or users_crash or record.status is Status.INVALID:
            return "what stopped them may have passed"
        return None


def _is_finished(item: Item) -> bool:
    """With `--solver all`, only the device can tell whether a solver is left."""
    stored = {record.pass_name for record in item.stored}
    return bool(stored) and stored >= set(item.stored[0].passes) and not item.job.selection.each_solver


def _in_another_manner(record: Record) -> UsageError:
    return _refusal(f"has `{record.label}` with other options or variables, another seed, or unverified")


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
            what = "build of the kernels under test" if name == "build" else f"version of {name}"
            return f"is from another {what}: {version}, and not {now.versions[name]}"
    return None


def _refusal(what: str) -> UsageError:
    return UsageError(f"--resume: the result file {what}; {_WAY_OUT}")
