"""From the lines that were found to the passes that are to run."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from mdriver.base.errors import MdriverError, UsageError
from mdriver.commands.lib.options import VALUE_COUNTS, Options
from mdriver.commands.lib.request import Request, read_request
from mdriver.commands.lib.variables import tuning_policy
from mdriver.core.environment import Environment
from mdriver.core.flags import TUNING, last_value, pairs_of, separate_options
from mdriver.harness.job import Job, Tuning
from mdriver.harness.record import Diagnosis, Origin, Record
from mdriver.harness.recording import blank_record
from mdriver.logs import Line, merged
from mdriver.ops import find_op

Reader = Callable[[Sequence[str], Options, Mapping[str, str]], Request]


@dataclass
class Item:
    """A pass of a line."""

    job: Job
    calls: int
    diagnosis: Diagnosis | None = None
    stored: list[Record] = field(default_factory=list)  # by an earlier run, which got only some of its records


@dataclass
class Entry:
    """A line, with those of its passes that are its own to run."""

    number: int
    line: Line
    request: Request | MdriverError
    items: list[Item]

    def annotated(self, record: Record, item: Item | None) -> Record:
        """With what only the batch knows of it."""
        logged = item or self.line
        return replace(
            record,
            source=self.line.place or None,
            repairs=list(self.line.repairs),
            calls=logged.calls,
            diagnosis=logged.diagnosis,
            manner=item.job.manner if item else None,
        )

    def stopped(self, error: MdriverError, origin: Origin | None = None) -> list[Record]:
        """Its records, if nothing of it can run."""
        blanks = [self.annotated(blank_record(item.job, origin or Origin()), item) for item in self.items]
        blanks = blanks or [self.annotated(Record(self.line.text, environment=self.line.settings), None)]
        return [replace(one, status=error.status, message=str(error), retryable=error.retryable) for one in blanks]


def read_entries(
    lines: Sequence[Line], options: Options, added: Sequence[str], read: Reader = read_request
) -> list[Entry]:
    """Raises, before anything runs or is replaced, if it is the batch's own arguments that spoil every line."""

    def request_of(line: Line, options: Options, added: Sequence[str]) -> Request | MdriverError:
        try:
            request = read([*line.words(), *added], options, line.settings)
            return request if line.trusted or _asks_for_tuning(request, added) else _without_tuning(request)
        except MdriverError as error:
            return error

    entries = [Entry(number, line, request_of(line, options, added), []) for number, line in enumerate(lines, start=1)]
    if not any(isinstance(entry.request, Request) for entry in entries):
        for entry in entries:
            if isinstance(request_of(entry.line, replace(options, solver=None), ()), Request):
                raise UsageError(f"the batch's own arguments fit no line: {entry.request}")
    for entry in entries:
        if isinstance(entry.request, Request):
            jobs = (_with_own_dump_folder(job, entry) for job in entry.request.jobs)
            entry.items = [Item(job, entry.line.calls, entry.line.diagnosis) for job in jobs]
    return entries


def _asks_for_tuning(request: Request, added: Sequence[str]) -> bool:
    """Whether the user does, whatever the line says."""
    pairs, find = pairs_of(separate_options(added, VALUE_COUNTS)[0]), request.jobs[0].selection.find
    searches = find and find.exhaustive and last_value(pairs, "-s", "--search")
    policy = request.flags.get(TUNING.long) if last_value(pairs, *TUNING.spellings) else None
    return bool(request.options.peer_search or searches or (policy or tuning_policy(Environment())) > Tuning.NONE)


def _without_tuning(request: Request) -> Request:
    """Of a library, as that would write the user's databases at the word of somebody else's log."""
    if not any(job.libraries_search for job in request.jobs):
        return request
    note = "Note: a log cannot make MIOpen tune into your databases; to allow that, add --peer-search."
    jobs = tuple(replace(job, libraries_search=False) for job in request.jobs)
    return replace(request, jobs=jobs, notes=(*request.notes, note))


def _with_own_dump_folder(job: Job, entry: Entry) -> Job:
    if not ((folder := job.dumps.npz_folder) and isinstance(entry.request, Request)):
        return job
    name = re.sub(r"[^\w.]+", "_", entry.request.problems[0].command)[:200]
    return replace(job, dumps=replace(job.dumps, npz_folder=folder / f"{entry.number:04}_{name}"))


def filtered(entries: Sequence[Entry], ops: Collection[str], pattern: re.Pattern[str] | None) -> list[Entry]:
    """`ops` may hold base arguments too. The pattern may fit the line as it was written, or its canonical form."""

    def wanted(entry: Entry) -> bool:
        base_arg = entry.line.text.partition(" ")[0]
        texts = entry.line.text, str(entry.line), *(item.job.problem.command for item in entry.items)
        op = find_op(base_arg)
        of_the_op = not ops or base_arg in ops or bool(op and op.name in ops)
        unreadable = not op and isinstance(entry.line.fault, UsageError)  # it may have been wanted
        return unreadable or (of_the_op and (pattern is None or any(map(pattern.search, texts))))

    if not (kept := list(filter(wanted, entries))):
        raise UsageError(f"none of the {len(entries)} commands passes --op and --match")
    return kept


def shard_of(entries: Sequence[Entry], shard: slice) -> list[Entry]:
    """The ops that mdriver lacks are dealt out last, so that no shard gets only those while another has two to run."""

    def is_lacking(entry: Entry) -> bool:
        base_arg = entry.line.text.partition(" ")[0]
        return not ((op := find_op(base_arg)) and base_arg in op.base_args)

    return sorted(sorted(entries, key=is_lacking)[shard], key=lambda entry: entry.number)


def without_repeats(entries: Sequence[Entry]) -> list[Entry]:
    """A problem stays with its first line, which runs it as thoroughly as any line asks and gets all the calls."""
    firsts: dict[object, Item] = {}
    for entry in entries:
        own = []
        for item in entry.items:
            problem = item.job.problem
            first = firsts.setdefault((problem.command, problem.pass_name, item.job.manner), item)
            if first is item:
                own.append(item)
            else:
                first.job = first.job.as_thorough_as(item.job)
                first.calls += item.calls
                first.diagnosis = merged(first.diagnosis, item.diagnosis)
        entry.items = own
    return [entry for entry in entries if entry.items or isinstance(entry.request, MdriverError)]
