"""One command with its session and its result file, for the command line and for `mdriver.run`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from mdriver.commands.lib.request import Request
from mdriver.harness.job import Job
from mdriver.harness.record import Record
from mdriver.results.writing import Results, open_results
from mdriver.session.session import Session, setup_for_command


class CommandSession:
    def __init__(self, request: Request, session: Session, results: Results) -> None:
        self._request, self._session = request, session
        self.opened, self.results = session.opened, results

    def run(self, job: Job) -> Iterator[Record]:
        return (self._request.annotated(*ran) for ran in self._session.run(job))


@contextlib.contextmanager
def open_command_session(request: Request, json: Path | None) -> Iterator[CommandSession]:
    with (
        contextlib.closing(Session(setup_for_command(request.options, request.jobs))) as session,
        open_results(json, request.options.force, request.jobs) as results,
    ):
        yield CommandSession(request, session, results)
