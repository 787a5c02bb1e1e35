"""A runner with its device, on which one job after another becomes a record."""

import math
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mdriver import __version__
from mdriver.base.errors import MdriverError
from mdriver.base.progress_bar import progress_bar
from mdriver.base.status import Status
from mdriver.commands.lib.options import Options
from mdriver.core.problem import Problem, least_bytes
from mdriver.harness.job import LOADING_S, Job
from mdriver.harness.outcome import GaveUp, Outcome, Result, Started, Stopped, Verified
from mdriver.harness.record import Origin, Record, now
from mdriver.harness.recording import record_of
from mdriver.harness.selection.solvers import for_each_solver
from mdriver.providers.provider import Provider
from mdriver.session.listed_solvers import each_listed_solver
from mdriver.session.runner import OPENING_S, CancelCheck, InProcess, Limits, Listener, Runner, Setup
from mdriver.session.tasks import run_on_device
from mdriver.session.worker import Worker

TIMEOUT_S = 30.0
_PLANNING_S = 1800.0  # which a solver's Python gets without --timeout, as it may build a library
# Bytes and flops in a second, far below what the plainest kernel achieves.
_SLOWEST_GPU, _SLOWEST_CPU = 1e9, 1e7
_NOT_REPLACED = "Note: a solver that does not wait would take over, if no solver or variant were named."


class Session:
    def __init__(self, setup: Setup, check_cancelled: CancelCheck = lambda: None) -> None:
        self._inherited = dict(os.environ)
        self._avoids_waits = False
        self._runner: Runner = InProcess(setup) if setup.in_process else Worker(setup, check_cancelled)
        self.opened, self.revive, self.close = self._runner.opened, self._runner.revive, self._runner.close
        self.renew = self._runner.renew
        info = self.opened.info
        versions = {"mdriver": __version__, "runtime": info.runtime, "compiler": self.opened.compiler}
        versions |= {name: version for provider in setup.providers for name, version in provider.versions.items()}
        versions |= self.opened.versions
        self.origin = Origin(info.backend, info.name, info.arch, info.compute_units, info.index, versions)

    def run(
        self, job: Job, title: str | None = "", skipped: Collection[str | None] = (), upcoming: Sequence[Job] = ()
    ) -> Iterator[tuple[Job, Record]]:
        """Once, or with `--solver all` for each solver that is not `skipped`. Each record comes with its job."""
        if job.rival:
            job = job.run_by(job.selection.solver, re.sub(r"[^\w.]+", "_", job.rival).strip("._"))
        outcomes: Iterable[tuple[Job, Outcome]]
        if job.selection.each_solver and job.selection.solver.provider.chooses:
            outcomes = each_listed_solver(job, partial(self._outcome, title=title), skipped)
        else:
            jobs = (one for one in for_each_solver(job, self.opened.info) if one.selection.solver.name not in skipped)
            outcomes = ((one, self._outcome(one, title, upcoming)) for one in jobs)
        started = now()
        for one, outcome in outcomes:
            yield one, replace(record_of(one, self.origin, outcome), started=started)
            started = now()

    def _outcome(self, job: Job, title: str | None, upcoming: Sequence[Job] = ()) -> Outcome:
        """Once blocks have waited for each other in vain, this job and all later ones do without, if they can."""
        job = replace(job, selection=replace(job.selection, avoids_waits=self._avoids_waits))
        outcome = self._attempt(job, title, upcoming)
        if not (gave_up := outcome.last(GaveUp)):
            return outcome
        self._avoids_waits = True
        if not gave_up.stops or any(call.faults for call in outcome.every(Verified)):
            return outcome
        if job.selection.names_its_plan:
            return Outcome((*outcome.results, Result(notes=[_NOT_REPLACED])))
        if job.selection.avoids_waits:  # no other solver applies
            return outcome
        first = Result(notes=[f"Note: the first run was given up: {stop.message}." for stop in outcome.every(Stopped)])
        again = replace(job, dumps=replace(job.dumps, force=True))  # any dump that is there is the first run's
        return Outcome((first, *self._outcome(again, title).results))

    def _attempt(self, job: Job, title: str | None, upcoming: Sequence[Job]) -> Outcome:
        results: list[Result] = []
        with progress_bar(title) as progress:
            try:
                if any(provider.reads_variables for provider in job.providers):
                    self._runner.set_libraries(_variables_beyond(self._inherited, job), job.libraries_search)
                task = partial(run_on_device, job, upcoming)
                self._runner.call(task, self._limits(job), Listener(results.append, progress))
            except MdriverError as error:
                results.append(Stopped.by(error))
        outcome = Outcome(tuple(results))
        if (stop := outcome.last(Stopped)) and (outcome.last(Started) or _may_have_run(job, stop)):
            self._runner.renew()
        return outcome

    def _limits(self, job: Job) -> Limits:
        problem: Problem = job.problem
        if job.timeout_s is not None:
            return Limits(limit_s := job.timeout_s or math.inf, limit_s + LOADING_S)
        return Limits(TIMEOUT_S + slowest_s(problem, self.opened.info.backend), _PLANNING_S)


def slowest_s(problem: Problem, backend: str | None) -> float:
    return (least_bytes(problem) + problem.flops) / (_SLOWEST_CPU if backend == "cpu" else _SLOWEST_GPU)


def _may_have_run(job: Job, stop: Stopped) -> bool:
    """A library's Find launches kernels while the job is still being planned."""
    return stop.status is Status.CRASHED and not stop.retryable and any(one.chooses for one in job.providers)


def _variables_beyond(inherited: Mapping[str, str], job: Job) -> dict[str, str]:
    return dict({**job.miopen_variables, **job.library_variables}.items() - inherited.items())


def providers_of(jobs: Iterable[Job]) -> tuple[Provider, ...]:
    return tuple(dict.fromkeys(provider for job in jobs for provider in job.providers))


def setup_for(options: Options, providers: tuple[Provider, ...] = (), folder: Path | None = None) -> Setup:
    opening_s = math.inf if options.timeout == 0 else max(OPENING_S, options.timeout or 0)
    return Setup(options.device_request, providers, options.peer_search, opening_s, folder, options.in_process)


def setup_for_command(options: Options, jobs: Sequence[Job]) -> Setup:
    """Its first worker already suits the libraries that it calls."""
    setup = setup_for(options, providers_of(jobs))
    if not any(provider.reads_variables for provider in setup.providers):
        return setup
    return replace(setup, variables=_variables_beyond(os.environ, jobs[0]), libraries_search=jobs[0].libraries_search)
