"""Runs the lines of command files in one session."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence

from mdriver.commands.options import Options
from mdriver.commands.request import Request, read_request
from mdriver.errors import MdriverError, UsageError
from mdriver.harness.record import Record
from mdriver.harness.settings import Job
from mdriver.suite.command_file import Line
from mdriver.suite.session import Session

Entry = tuple[Line, Request | MdriverError]


def read_entries(lines: Sequence[Line], options: Options, added: Sequence[str]) -> list[Entry]:
    """Raises, before anything runs or is replaced, if it is the batch's own arguments that spoil every line."""
    entries = [(line, _read(line, options, added)) for line in lines]
    if not any(isinstance(request, Request) for _, request in entries):
        for line, error in entries:
            if isinstance(_read(line, {**options, "solver": None}, ()), Request):
                raise UsageError(f"the batch's own arguments fit no line: {error}")
    return entries


def _read(line: Line, options: Options, added: Sequence[str]) -> Request | MdriverError:
    try:
        return read_request([*line.words(), *added], options)
    except MdriverError as error:
        return error


def run_entries(session: Session, entries: Sequence[Entry]) -> Iterator[Record]:
    """Each record is stored before it is yielded. A line that goes wrong costs its own record only."""
    for number, (line, request) in enumerate(entries, start=1):
        records: Iterable[Record]
        if isinstance(request, Request):
            jobs = (_with_own_dump_folder(job, request, number) for job in request.jobs)
            records = (record for job in jobs for record in session.run(request, job, f"{number}/{len(entries)} "))
        else:
            records = [Record(line.text, status=request.status, message=str(request))]
        for record in records:
            record.source = line.place
            session.keep(record)
            yield record


def _with_own_dump_folder(job: Job, request: Request, number: int) -> Job:
    if not job.settings.dump:
        return job
    name = re.sub(r"[^\w.]+", "_", request.problems[0].command)[:200]
    return Job(job.problem, dataclasses.replace(job.settings, dump=job.settings.dump / f"{number:04}_{name}"))
