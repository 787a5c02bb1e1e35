"""One command through the driver, for the command line and for `mdriver.run`."""

import contextlib
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from mdriver.base.status import Status
from mdriver.batch.driver.executor import DriverExecutor
from mdriver.batch.driver.process import Ended
from mdriver.batch.driver.request import DriverRequest, find_program
from mdriver.batch.entries import Entry, Item
from mdriver.commands.lib.text import device_line, status_word
from mdriver.harness.record import Record
from mdriver.logs import Line
from mdriver.results.writing import open_results
from mdriver.shrink.backlog import Backlog


def run_through_driver(
    request: DriverRequest,
    json: Path | None,
    after_run: Callable[[Sequence[Record], Ended], None] = lambda records, ended: None,
    say: Callable[..., None] = lambda *lines: None,
) -> list[Record]:
    """`after_run` gets the driver's own text, before any failure is shrunk."""
    options, program = request.options, find_program(request.options.driver or "")
    entry = Entry(1, Line("", shlex.join(request.words)), request, [Item(job, calls=1) for job in request.jobs])
    with (
        open_results(json, options.force, request.jobs, [program]) as results,
        contextlib.closing(DriverExecutor(program, options.device, None, lambda: None)) as executor,
    ):
        ran, records = list(executor.run_unshrunk(entry, "")), []

        def deliver(record: Record) -> None:
            records.append(record)
            results.write(record)

        with Backlog(deliver) as backlog:
            for job, record in ran:
                backlog.add(job, record)
            after_run([record for _, record in ran], executor.last_run)
            backlog.shrink(lambda job, record: executor.shrunk(entry, job, record, ""), say)
        return records


def verdict_lines(records: Sequence[Record]) -> Iterator[str]:
    yield from dict.fromkeys(device_line(record) for record in records if record.kernels)
    yield from dict.fromkeys(note for record in records for note in record.notes)
    for record in records:
        failed = "FAILED, " * (record.status in (Status.INVALID, Status.UNSUPPORTED))
        yield f"Check: {record.pass_name or record.op}: {failed}{status_word(record)}"
    yield from dict.fromkeys(f"  reproduce: {record.reproduce}" for record in records if record.reproduce)
