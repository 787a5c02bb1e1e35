"""Runs the lines of command files in one session."""

import dataclasses
import re
from collections.abc import Iterator, Sequence

from mdriver.commands.options import Options
from mdriver.commands.request import read_request
from mdriver.errors import MdriverError
from mdriver.harness.record import Record
from mdriver.suite.command_file import Line
from mdriver.suite.session import Session


def run_lines(session: Session, lines: Sequence[Line], options: Options, added: Sequence[str]) -> Iterator[Record]:
    """Each record is stored before it is yielded. A line that goes wrong costs its own record only."""
    for number, line in enumerate(lines, start=1):
        for record in _run_line(session, line, number, len(lines), options, added):
            record.source = line.place
            session.keep(record)
            yield record


def _run_line(
    session: Session, line: Line, number: int, count: int, options: Options, added: Sequence[str]
) -> Iterator[Record]:
    try:
        request = read_request([*line.words(), *added], options)
    except MdriverError as error:
        yield Record(line.text, status=error.status, message=str(error))
        return
    if request.settings.dump:
        name = re.sub(r"[^\w.]+", "_", request.problems[0].command)[:200]
        settings = dataclasses.replace(request.settings, dump=request.settings.dump / f"{number:04}_{name}")
        request = dataclasses.replace(request, settings=settings)
    for problem in request.problems:
        record = session.run(request, problem, title=f"{number}/{count} ")
        record.notes[:0] = request.notes
        yield record
