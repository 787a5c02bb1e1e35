"""What one process holds while it runs commands: a device, and the file that takes the records."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from mdriver.commands.op import load_op
from mdriver.commands.options import Options
from mdriver.commands.request import Request, thread_count
from mdriver.harness.record import Record
from mdriver.harness.run import run_problem
from mdriver.harness.tuning_db import TuningDatabase
from mdriver.ops.problem import Problem
from mdriver.runtime import backends
from mdriver.runtime.device import Device
from mdriver.suite.progress_bar import progress_bar
from mdriver.suite.result_file import ResultFile


class Session:
    def __init__(self, device: Device, results: ResultFile | None) -> None:
        self.device = device
        self._results = results

    def run(self, request: Request, problem: Problem, title: str = "") -> Record:
        with progress_bar(title) as progress:
            record = run_problem(load_op(problem.op).implementation, problem, request.settings, self.device, progress)
        record.notes[:0] = request.notes
        if record.status in ("failed", "crashed"):
            record.reproduce = request.reproduction(problem, self.device.info.backend)
        return record

    def keep(self, record: Record) -> None:
        if self._results:
            self._results.write(record)


@contextlib.contextmanager
def open_session(options: Options, inputs: Iterable[Path] = ()) -> Iterator[Session]:
    with contextlib.ExitStack() as stack:
        device = backends.open_device(options["backend"], options["device"], thread_count(options))
        stack.callback(device.close)
        results = None
        if options["json"]:
            results = ResultFile(options["json"], options["force"], filter(None, (*inputs, TuningDatabase().path)))
            stack.callback(results.close)
        yield Session(device, results)
