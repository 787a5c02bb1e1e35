"""The public Python interface. `mdriver` exports it lazily."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mdriver.base.errors import MdriverError, UsageError
from mdriver.base.status import Status
from mdriver.batch.command_session import open_command_session
from mdriver.batch.driver.command import run_through_driver
from mdriver.batch.driver.request import DriverRequest, read_driver_request
from mdriver.commands.lib.options import names_a_driver
from mdriver.commands.lib.request import Request, read_request
from mdriver.core.plan import Call, Plan
from mdriver.core.solver import Solver
from mdriver.harness.record import Record
from mdriver.logs.shell import settings_and_words
from mdriver.results.writing import STDOUT
from mdriver.runtime.launch import Launch
from mdriver.runtime.source import CodeObject, Kernel

__all__ = ["Call", "CodeObject", "Kernel", "Launch", "Plan", "Solver", "run"]


def run(command: str | Sequence[str]) -> list[dict[str, Any]]:
    """Runs a command, such as "bnorm -n 32 -c 64 -F 1", and returns a record for each pass, as `--json` writes them.

    The command is its words, or one string, which may have MIOPEN_ variables in front.
    Whatever goes wrong is in a record's `status` and `message`, not raised.
    Kernels run in a process of their own, so one that crashes or hangs does not take the caller with it.
    """
    records: list[Record] = []
    name = command if isinstance(command, str) else " ".join(map(str, command))
    try:
        settings, words = settings_and_words(command) if isinstance(command, str) else ({}, list(map(str, command)))
        if not words:
            raise UsageError("a base argument is missing, such as bnorm")
        if "\0" in name:
            raise UsageError("the command holds a NUL character")
        request = (read_driver_request if names_a_driver(words) else read_request)(words, None, settings)
        name, file = request.problems[0].command, None if request.options.json == STDOUT else request.options.json
        if isinstance(request, DriverRequest):
            records += run_through_driver(request, file)[0]
        else:
            _run_our_own(request, file, records)
    except MdriverError as error:
        records.append(Record(name, status=error.status, message=str(error)))
    return [json.loads(record.to_json()) for record in records]


def _run_our_own(request: Request, file: Path | None, records: list[Record]) -> None:
    with open_command_session(request, file) as session:
        for record in (record for job in request.jobs for record in session.run(job)):
            records.append(record)
            if record.status is not Status.INVALID:
                session.results.write(record)
