"""A runner with its device, on which one pass after another becomes a record."""

import contextlib
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from mdriver import __version__
from mdriver.base.errors import MdriverError, UnsupportedError
from mdriver.base.progress_bar import progress_bar
from mdriver.commands.lib.op import load_op
from mdriver.commands.lib.options import Options
from mdriver.commands.lib.request import Request, thread_count
from mdriver.core.problem import Problem, least_bytes
from mdriver.harness.choice import applicable_solvers
from mdriver.harness.record import Record
from mdriver.harness.settings import ALL_SOLVERS, Job, Settings
from mdriver.results.writing import Results, open_results
from mdriver.runtime.device import DeviceRequest
from mdriver.session.runner import OPENING_S, Heed, InProcess, Reports, Runner, Setup
from mdriver.session.tasks import run_on_device
from mdriver.session.worker import Worker

PATIENCE_S = 30.0
# Bytes and flops in a second, far below what the plainest kernel achieves.
_SLOWEST_GPU, _SLOWEST_CPU = 1e9, 1e7


class Session:
    def __init__(self, options: Options, peer: bool, folder: Path | None = None, heed: Heed = lambda: None) -> None:
        """`peer` says whether PyTorch will run."""
        opening_s = math.inf if options["timeout"] == 0 else max(OPENING_S, options["timeout"] or 0)
        setup = Setup(device_request(options), peer, options["peer_search"], opening_s, folder)
        self._runner: Runner = InProcess(setup) if options["in_process"] else Worker(setup, heed)
        self.opened, self.revive, self.close = self._runner.opened, self._runner.revive, self._runner.close
        info = self.opened.info
        self.blank = Record(
            command="",
            backend=info.backend,
            device=info.name,
            arch=info.arch,
            compute_units=info.compute_units,
            device_index=info.index,
            versions={"mdriver": __version__, "runtime": info.runtime, "compiler": self.opened.compiler},
        )

    def run(
        self, request: Request, job: Job, title: str | None = "", skipped: Collection[str | None] = ()
    ) -> Iterator[Record]:
        """One record, or with `--solver all` one for each solver that is not `skipped`."""
        jobs = self._for_each_solver(job)
        return (self._run(request, one, title) for one in jobs if one.settings.solver not in skipped)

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

    def _run(self, request: Request, job: Job, title: str | None) -> Record:
        states = [replace(Record.of(job.problem, self.blank), seed=job.settings.seed)]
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

    def _patience_s(self, problem: Problem, settings: Settings) -> float:
        if settings.timeout_s is not None:
            return settings.timeout_s or math.inf
        rate = _SLOWEST_CPU if self.opened.info.backend == "cpu" else _SLOWEST_GPU
        return PATIENCE_S + (least_bytes(problem) + problem.flops) / rate


def device_request(options: Options) -> DeviceRequest:
    threads = thread_count(options)
    return DeviceRequest(options["backend"], options["device"], threads, options["clang"], options["kernel_dir"])


def needs_peer(requests: Iterable[Request]) -> bool:
    return any(job.settings.peer or job.settings.solver == "torch" for request in requests for job in request.jobs)


@contextlib.contextmanager
def open_session(request: Request, options: Options) -> Iterator[tuple[Session, Results]]:
    """For a single command."""
    with (
        contextlib.closing(Session(options, needs_peer([request]))) as session,
        open_results(options, [request]) as results,
    ):
        yield session, results
