"""Runs the lines of command files in one session."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mdriver.commands.op import check_solver_name
from mdriver.commands.options import Options
from mdriver.commands.request import Request, read_request
from mdriver.errors import MdriverError, UsageError
from mdriver.harness.record import Record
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
        request = read_request([*line.words(), *added], options)
        check_solver_name(request)
    except MdriverError as error:
        return error
    return request


def run_entries(session: Session, entries: Sequence[Entry]) -> Iterator[Record]:
    """Each record is stored before it is yielded. A line that goes wrong costs its own record only."""
    for number, (line, request) in enumerate(entries, start=1):
        records: Iterable[Record]
        if isinstance(request, Request):
            own = _with_own_dump_folder(request, number)
            records = (session.run(own, problem, title=f"{number}/{len(entries)} ") for problem in own.problems)
        else:
            records = [Record(line.text, status=request.status, message=str(request))]
        for record in records:
            record.source = line.place
            session.keep(record)
            yield record


def _with_own_dump_folder(request: Request, number: int) -> Request:
    if not request.settings.dump:
        return request
    name = re.sub(r"[^\w.]+", "_", request.problems[0].command)[:200]
    folder = Path(request.settings.dump, f"{number:04}_{name}")
    return dataclasses.replace(request, settings=dataclasses.replace(request.settings, dump=folder))
