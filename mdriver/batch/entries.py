"""From the lines that were found to the passes that are to run."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from mdriver.base.errors import MdriverError, UsageError
from mdriver.commands.lib.options import Options
from mdriver.commands.lib.request import Request, read_request
from mdriver.harness.record import Record
from mdriver.harness.settings import Job, most_thorough
from mdriver.logs import Line
from mdriver.ops.base_args import OP_OF

Reader = Callable[[Sequence[str], Options], Request]


@dataclass
class Pass:
    job: Job
    calls: int
    stored: list[Record] = field(default_factory=list)  # by an earlier run, which got only some of its records


@dataclass
class Entry:
    """A line, with those of its passes that are its own to run."""

    number: int
    line: Line
    request: Request | MdriverError
    passes: list[Pass]

    def sign(self, record: Record, one: Pass | None) -> Record:
        record.source, record.repairs = self.line.place, list(self.line.repairs)
        record.calls, record.manner = (one.calls, one.job.settings.manner) if one else (self.line.calls, None)
        return record

    def stopped(self, error: MdriverError) -> list[Record]:
        """Its records, if nothing of it can run."""
        records = []
        for one in self.passes or (None,):
            records.append(self.sign(Record.of(one.job.problem) if one else Record(self.line.text), one))
            records[-1].stop(error)
        return records


def read_entries(
    lines: Sequence[Line], options: Options, added: Sequence[str], read: Reader = read_request
) -> list[Entry]:
    """Raises, before anything runs or is replaced, if it is the batch's own arguments that spoil every line."""

    def request_of(line: Line, options: Options, added: Sequence[str]) -> Request | MdriverError:
        try:
            return read([*line.words(), *added], options)
        except MdriverError as error:
            return error

    entries = [Entry(number, line, request_of(line, options, added), []) for number, line in enumerate(lines, start=1)]
    if not any(isinstance(entry.request, Request) for entry in entries):
        for entry in entries:
            if isinstance(request_of(entry.line, {**options, "solver": None}, ()), Request):
                raise UsageError(f"the batch's own arguments fit no line: {entry.request}")
    for entry in entries:
        if isinstance(entry.request, Request):
            entry.passes = [Pass(_with_own_dump_folder(job, entry), entry.line.calls) for job in entry.request.jobs]
    return entries


def _with_own_dump_folder(job: Job, entry: Entry) -> Job:
    if not (job.settings.dump and isinstance(entry.request, Request)):
        return job
    name = re.sub(r"[^\w.]+", "_", entry.request.problems[0].command)[:200]
    return Job(job.problem, replace(job.settings, dump=job.settings.dump / f"{entry.number:04}_{name}"))


def filtered(entries: Sequence[Entry], ops: Collection[str], pattern: re.Pattern[str] | None) -> list[Entry]:
    """`ops` may hold base arguments too. The pattern may fit the line as it was written, or its canonical form."""

    def wanted(entry: Entry) -> bool:
        base_arg = entry.line.text.partition(" ")[0]
        texts = entry.line.text, *(one.job.problem.command for one in entry.passes)
        of_the_op = not ops or base_arg in ops or OP_OF.get(base_arg) in ops
        unreadable = base_arg not in OP_OF and isinstance(entry.line.fault, UsageError)  # it may have been wanted
        return unreadable or (of_the_op and (pattern is None or any(map(pattern.search, texts))))

    if not (kept := list(filter(wanted, entries))):
        raise UsageError(f"none of the {len(entries)} commands passes --op and --match")
    return kept


def without_repeats(entries: Sequence[Entry]) -> list[Entry]:
    """A problem stays with its first line, which runs it as thoroughly as any line asks and gets all the calls."""
    firsts: dict[object, Pass] = {}
    for entry in entries:
        own = []
        for one in entry.passes:
            problem, settings = one.job
            first = firsts.setdefault((problem.command, problem.pass_name, settings.manner), one)
            if first is one:
                own.append(one)
            else:
                first.job = Job(problem, most_thorough(first.job.settings, settings))
                first.calls += one.calls
        entry.passes = own
    return [entry for entry in entries if entry.passes or isinstance(entry.request, MdriverError)]
