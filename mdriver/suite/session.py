"""What is held while commands run: a runner with its device, and the file that takes the records."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from mdriver import __version__
from mdriver.commands.options import Options
from mdriver.commands.request import Request, thread_count
from mdriver.errors import MdriverError
from mdriver.harness.record import Record
from mdriver.harness.settings import Settings
from mdriver.harness.solver_file import names_a_file
from mdriver.harness.tuning_db import TuningDatabase
from mdriver.ops.problem import Problem, least_bytes
from mdriver.runtime.device import DeviceRequest
from mdriver.suite.progress_bar import progress_bar
from mdriver.suite.result_file import ResultFile
from mdriver.suite.runner import OPENING_S, InProcess, Reports, Runner, Setup
from mdriver.suite.tasks import run_on_device
from mdriver.suite.worker import Worker

PATIENCE_S = 30.0
# Bytes and flops in a second, far below what the plainest kernel achieves.
_SLOWEST_GPU, _SLOWEST_CPU = 1e9, 1e7


class Session:
    def __init__(self, runner: Runner, results: ResultFile | None) -> None:
        self._runner, self._results = runner, results
        self.opened = runner.opened

    def run(self, request: Request, problem: Problem, title: str = "") -> Record:
        states = [self._new_record(problem, request.settings)]
        task = partial(run_on_device, problem, request.settings, states[0])
        with progress_bar(title) as progress:
            try:
                patience_s = self._patience_s(problem, request.settings)
                record, finished = self._runner.call(task, patience_s, Reports(progress, states.append))
            except MdriverError as error:
                record, finished = states[-1], False
                record.stop(error)
        if not finished and len(states) > 1:  # it got as far as the device
            self._runner.renew()
        record.notes[:0] = request.notes
        if record.status in ("failed", "crashed"):
            record.reproduce = request.reproduction(problem, self.opened.info.backend)
        return record

    def keep(self, record: Record) -> None:
        if self._results:
            self._results.write(record)

    def _new_record(self, problem: Problem, settings: Settings) -> Record:
        info = self.opened.info
        return Record(
            command=problem.command,
            op=problem.op,
            pass_name=problem.pass_name,
            family=problem.family,
            backend=info.backend,
            device=info.name,
            arch=info.arch,
            compute_units=info.compute_units,
            versions={"mdriver": __version__, "runtime": info.runtime, "compiler": self.opened.compiler},
            seed=settings.seed,
            bytes=least_bytes(problem),
            flops=problem.flops,
        )

    def _patience_s(self, problem: Problem, settings: Settings) -> float:
        if settings.timeout_s is not None:
            return settings.timeout_s or math.inf
        rate = _SLOWEST_CPU if self.opened.info.backend == "cpu" else _SLOWEST_GPU
        return PATIENCE_S + (least_bytes(problem) + problem.flops) / rate


def device_request(options: Options) -> DeviceRequest:
    threads = thread_count(options)
    return DeviceRequest(options["backend"], options["device"], threads, options["clang"], options["kernel_dir"])


@contextlib.contextmanager
def open_session(options: Options, requests: Sequence[Request], inputs: Iterable[Path] = ()) -> Iterator[Session]:
    """For these requests. No output will replace one of the `inputs`."""
    solvers = {request.settings.solver for request in requests}
    peer = "torch" in solvers or any(request.settings.peer for request in requests)
    opening_s = math.inf if options["timeout"] == 0 else max(OPENING_S, options["timeout"] or 0)
    setup = Setup(device_request(options), peer, options["peer_search"], opening_s)
    with contextlib.ExitStack() as stack:
        runner: Runner = InProcess(setup) if options["in_process"] else Worker(setup)
        stack.callback(runner.close)
        results = None
        if options["json"]:
            solver_files = (Path(solver) for solver in solvers if solver and names_a_file(solver))
            precious = (*inputs, *solver_files, TuningDatabase().path)
            results = ResultFile(options["json"], options["force"], filter(None, precious))
            stack.callback(results.close)
        yield Session(runner, results)
