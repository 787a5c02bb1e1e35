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
from mdriver.harness.record import Diagnosis, Origin, Record, Sweep, now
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
    modules: tuple[str, ...] = ()
    series: int | None = None  # in a sweep, a hash of its problems at all points
    stored: list[Record] = field(default_factory=list)  # by an earlier run, which got only some of its records


@dataclass
class Entry:
    """A line, with those of its passes that are its own to run."""

    number: int
    line: Line
    request: Request | MdriverError
    items: list[Item]
    sweep: Sweep | None = None

    def annotated(self, record: Record, item: Item | None) -> Record:
        """With what only the batch knows of it."""
        tags = self.request.options.tag if isinstance(self.request, Request) else ()
        return replace(
            self.as_logged(record, item),
            source=self.line.place or None,
            repairs=list(self.line.repairs),
            manner=item.job.manner if item else None,
            tags=dict(tags),
            sweep=self.sweep,
        )

    def as_logged(self, record: Record, item: Item | None) -> Record:
        """Also for one that is kept from an earlier run, since when the log may have grown."""
        logged = item or self.line
        modules = list(logged.modules)
        return replace(record, calls=logged.calls, diagnosis=logged.diagnosis, modules=modules)

    @property
    def is_impossible(self) -> bool:
        """As a point of a sweep, and so skipped."""
        return isinstance(self.request, MdriverError) and self.sweep is not None

    @property
    def fault(self) -> MdriverError | None:
        """Of the line itself."""
        return self.request if isinstance(self.request, MdriverError) and not self.sweep else None

    def stopped(self, error: MdriverError, origin: Origin | None = None) -> list[Record]:
        """Its records, if nothing of it can run."""
        blanks = [self.annotated(blank_record(item.job, origin or Origin()), item) for item in self.items]
        blanks = blanks or [self.annotated(Record(self.line.text, environment=self.line.settings, started=now()), None)]
        return [replace(one, status=error.status, message=str(error), retryable=error.retryable) for one in blanks]


@dataclass(frozen=True)
class EntryReader:
    options: Options
    added: Sequence[str]
    read: Reader = read_request

    def entries(self, lines: Sequence[Line]) -> list[Entry]:
        """Raises, before anything runs or is replaced, if it is the batch's own arguments that spoil every line."""
        entries = [self.entry(number, line) for number, line in enumerate(lines, start=1)]
        if not any(isinstance(entry.request, Request) for entry in entries):
            plain = EntryReader(replace(self.options, solver=None), (), self.read)
            for entry in entries:
                if isinstance(plain.entry(entry.number, entry.line).request, Request):
                    raise UsageError(f"the batch's own arguments fit no line: {entry.request}")
        return entries

    def entry(self, number: int, line: Line, words: Sequence[str] = ()) -> Entry:
        """`words` take the place of the line's and the added ones."""
        try:
            request = self.read(words or [*line.words(), *self.added], self.options, line.settings)
            if not (line.trusted or _asks_for_tuning(request, self.added)):
                request = _without_tuning(request)
        except MdriverError as error:
            return Entry(number, line, error, [])
        jobs = (_with_own_dump_folder(job, number, request) for job in request.jobs)
        return Entry(number, line, request, [Item(job, line.calls, line.diagnosis, line.modules) for job in jobs])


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


def _with_own_dump_folder(job: Job, number: int, request: Request) -> Job:
    if not (folder := job.dumps.npz_folder):
        return job
    name = re.sub(r"[^\w.]+", "_", request.problems[0].command)[:200]
    return replace(job, dumps=replace(job.dumps, npz_folder=folder / f"{number:04}_{name}"))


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
    """What mdriver cannot run is dealt out last, so that no shard gets only that while another has two to run."""

    def is_lacking(entry: Entry) -> bool:
        base_arg = entry.line.text.partition(" ")[0]
        return entry.is_impossible or not ((op := find_op(base_arg)) and base_arg in op.base_args)

    return sorted(sorted(entries, key=is_lacking)[shard], key=lambda entry: entry.number)


def without_repeats(entries: Sequence[Entry]) -> list[Entry]:
    """A problem stays with its first line, which runs it as thoroughly as any line asks and gets all the calls."""
    firsts: dict[object, Item] = {}
    for entry in entries:
        own = []
        for item in entry.items:
            problem, point = item.job.problem, str(entry.sweep or "")
            first = firsts.setdefault((problem.command, problem.pass_name, item.job.manner, point, item.series), item)
            if first is item:
                own.append(item)
            else:
                first.job = first.job.as_thorough_as(item.job)
                first.calls += item.calls
                first.diagnosis = merged(first.diagnosis, item.diagnosis)
                first.modules = tuple(dict.fromkeys(first.modules + item.modules))
        entry.items = own
    impossible = {str(entry.line): entry for entry in entries[::-1] if entry.is_impossible}
    kept = set(map(id, impossible.values()))
    return [entry for entry in entries if entry.items or id(entry) in kept or entry.fault]
