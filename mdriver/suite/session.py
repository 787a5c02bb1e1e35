"""What is held while commands run: a runner with its device, and the file that takes the records."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mdriver import __version__
from mdriver.commands.op import load_op
from mdriver.commands.options import Options
from mdriver.commands.request import Request, thread_count
from mdriver.errors import MdriverError, UnsupportedError
from mdriver.harness.choice import applicable_solvers
from mdriver.harness.record import Record
from mdriver.harness.settings import ALL_SOLVERS, Job, Settings
from mdriver.harness.solver_file import names_a_file
from mdriver.harness.tuning_db import TuningDatabase
from mdriver.ops.problem import Problem, least_bytes
from mdriver.runtime.device import DeviceRequest
from mdriver.suite.progress_bar import progress_bar
from mdriver.suite.results.writing import ResultFile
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

    def run(self, request: Request, job: Job, title: str = "") -> Iterator[Record]:
        """One record, or with `--solver all` one for each solver."""
        return (self._run(request, one, title) for one in self._for_each_solver(job))

    def _for_each_solver(self, job: Job) -> list[Job]:
        problem, settings = job
        if settings.solver != ALL_SOLVERS:
            return [job]
        op, excluded = load_op(problem.op).implementation, settings.find.excluded if settings.find else {}
        try:
            names = [solver.name for solver in applicable_solvers(op, problem, self.opened.info, None, excluded)]
        except UnsupportedError:
            return [Job(problem, replace(settings, solver=None))]  # whose record will say why
        return [Job(problem, replace(settings, solver=n, dump=settings.dump and settings.dump / n)) for n in names]

    def _run(self, request: Request, job: Job, title: str) -> Record:
        states = [self._new_record(*job)]
        task = partial(run_on_device, *job, states[0])
        with progress_bar(title) as progress:
            try:
                patience_s = self._patience_s(*job)
                record, finished = self._runner.call(task, patience_s, Reports(progress, states.append))
            except MdriverError as error:
                record, finished = states[-1], False
                record.stop(error)
        if not finished and len(states) > 1:  # it got as far as the device
            self._runner.renew()
        record.notes[:0] = request.notes
        if record.status in ("failed", "crashed"):
            record.reproduce = request.reproduction(job, record)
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
    settings = [job.settings for request in requests for job in request.jobs]
    solvers = {one.solver for one in settings}
    peer = "torch" in solvers or any(one.peer for one in settings)
    opening_s = math.inf if options["timeout"] == 0 else max(OPENING_S, options["timeout"] or 0)
    setup = Setup(device_request(options), peer, options["peer_search"], opening_s)
    with contextlib.ExitStack() as stack:
        runner: Runner = InProcess(setup) if options["in_process"] else Worker(setup)
        stack.callback(runner.close)
        results = None
        if options["json"]:
            solver_files = (Path(solver) for solver in solvers if solver and names_a_file(solver))
            raw_files = (path for one in settings for files in vars(one.raw).values() for path in files.values())
            precious = (*inputs, *solver_files, *raw_files, TuningDatabase().path)
            results = ResultFile(options["json"], options["force"], filter(None, precious))
            stack.callback(results.close)
        yield Session(runner, results)
