"""The public Python interface. `mdriver` exports it lazily."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mdriver.base.errors import MdriverError, UsageError
from mdriver.base.status import Status
from mdriver.batch.command_session import open_command_session
from mdriver.batch.driver.command import run_through_driver
from mdriver.batch.driver.request import DriverRequest, read_driver_request
from mdriver.commands.lib.options import names_a_driver, names_a_sweep
from mdriver.commands.lib.request import Request, read_request
from mdriver.core.plan import Call, Plan
from mdriver.core.solver import Solver
from mdriver.harness.record import Record, now
from mdriver.logs.shell import settings_and_words
from mdriver.results.writing import STDOUT
from mdriver.runtime.launch import Launch
from mdriver.runtime.source import CodeObject, Kernel

__all__ = ["Call", "CodeObject", "Kernel", "Launch", "Plan", "Solver", "check", "run"]


def run(command: str | Sequence[str]) -> list[dict[str, Any]]:
    """Runs a command, such as "bnorm -n 32 -c 64 -F 1", and returns a record for each pass, as `--json` writes them.

    The command is its words, or one string, which may have MIOPEN_ variables in front.
    Whatever goes wrong is in a record's `status` and `message`, not raised.
    Kernels run in a process of their own, so one that crashes or hangs does not take the caller with it.
    """

    def execute(words: list[str], settings: Mapping[str, str]) -> tuple[str, Iterable[Record]]:
        request = (read_driver_request if names_a_driver(words) else read_request)(words, None, settings)
        file = None if request.options.json == STDOUT else request.options.json
        return request.problems[0].command, _run(request, file)

    return _records(command, execute)


def check(
    command: str | Sequence[str], inputs: Mapping[str, Any], outputs: Mapping[str, Any], *, chain: int | None = None
) -> list[dict[str, Any]]:
    """Judges arrays that were computed anywhere, and returns a record for each pass of which an output is given.

    `inputs` and `outputs` hold NumPy arrays or PyTorch tensors by tensor name, with their axes in logical order.
    `chain` is the longest run of additions into one sum, if that is known.
    It needs no device and runs no probes. Whatever goes wrong is in a record's `status` and `message`, not raised.
    """
    from mdriver.api.checking import checked

    def execute(words: list[str], settings: Mapping[str, str]) -> tuple[str, Iterable[Record]]:
        request = read_request(words, None, settings)
        return request.problems[0].command, checked(request, inputs, outputs, chain)

    return _records(command, execute)


def _records(
    command: str | Sequence[str], execute: Callable[[list[str], Mapping[str, str]], tuple[str, Iterable[Record]]]
) -> list[dict[str, Any]]:
    """`execute` returns the canonical command, and the records that are to come."""
    records: list[Record] = []
    name = command if isinstance(command, str) else " ".join(map(str, command))
    try:
        settings, words = settings_and_words(command) if isinstance(command, str) else ({}, list(map(str, command)))
        if not words:
            raise UsageError("a base argument is missing, such as bnorm")
        if "\0" in name:
            raise UsageError("the command holds a NUL character")
        if names_a_sweep(words):
            raise UsageError("--vary is for the command line; from Python, loop over the values")
        name, coming = execute(words, settings)
        for record in coming:
            records.append(record)
    except MdriverError as error:
        records.append(Record(name, status=error.status, message=str(error), started=now()))
    return [json.loads(record.to_json()) for record in records]


def _run(request: Request | DriverRequest, file: Path | None) -> Iterator[Record]:
    if isinstance(request, DriverRequest):
        yield from run_through_driver(request, file)
        return
    with open_command_session(request, file) as session:
        for record in (record for job in request.jobs for record in session.run(job)):
            yield record
            if record.status is not Status.INVALID:
                session.results.write(record)
