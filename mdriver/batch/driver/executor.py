"""Runs entries through the driver on one device."""

import contextlib
import functools
import math
import os
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mdriver import __version__
from mdriver.base import digests
from mdriver.base.errors import MdriverError, RunError
from mdriver.base.progress_bar import progress_bar
from mdriver.base.status import Status
from mdriver.batch.driver.build import TRACING, build_of
from mdriver.batch.driver.process import Ended, Launcher
from mdriver.batch.driver.request import DriverRequest
from mdriver.batch.driver.runs import Runs
from mdriver.batch.driver.shrinking import DriverRunner
from mdriver.batch.entries import Entry
from mdriver.commands.lib.reproduction import behind_variables
from mdriver.commands.lib.variables import PERFORMANCE_LOGS, SEED
from mdriver.core.conditions import DEFAULT_SEED
from mdriver.harness.job import Job
from mdriver.harness.record import Cache, Clock, Hold, Method, Origin, Record, now
from mdriver.harness.recording import blank_record
from mdriver.harness.timing.noise import noise_of, shortfall
from mdriver.runtime.device import DeviceInfo, DeviceRequest
from mdriver.runtime.lock import DeviceLock
from mdriver.session.runner import CancelCheck, Setup
from mdriver.session.worker import Worker
from mdriver.shrink.shrinker import with_shrunk

_TIMEOUT_S = 1800.0  # for a whole command, in which MIOpen may compile and search
_VERSION_S = 10.0
_STAMPED_VERSIONS = {"miopen": "MIOpen Driver", "rocm": "ROCm"}
_VISIBLE = "HIP_VISIBLE_DEVICES"


class DriverExecutor:
    def __init__(self, program: Path, index: int, folder: Path | None, check_cancelled: CancelCheck) -> None:
        self._program, self._folder, self._check_cancelled = program, folder, check_cancelled
        self._environment = {name: value for name, value in os.environ.items() if name != PERFORMANCE_LOGS}
        self._environment[_VISIBLE] = _visible_name(index)
        info = _ask_hip(index, check_cancelled)
        self._lock = DeviceLock(info.identity if info else f"hip-{re.sub(r'[^-0-9A-Za-z]', '', _visible_name(index))}")
        self._launcher = Launcher(program, folder, check_cancelled)
        self.close = self._launcher.close
        self.last_run = self._launcher.run(["--version"], {**os.environ, **TRACING}, _VERSION_S)  # that was verified
        version = re.search(r"MIOpen \(version: ([^)]+)\)", self.last_run.out)
        versions = {"mdriver": __version__, **({"miopen": version[1]} if version else {})}
        versions["build"] = build_of(program, self.last_run.err)
        name, arch, units = (info.name, info.arch, info.compute_units) if info else (None, None, None)
        self.origin = Origin("miopendriver", name, arch, units, index, versions)

    def revive(self) -> None:
        """Each command has a process of its own."""

    def run(self, entry: Entry, title: str | None) -> Iterator[Record]:
        for job, record in self.run_unshrunk(entry, title):
            yield from self.shrunk(entry, job, record, title)

    def shrunk(self, entry: Entry, job: Job, record: Record, title: str | None) -> Iterator[Record]:
        def open_runner(check_time: CancelCheck) -> DriverRunner:
            assert isinstance(entry.request, DriverRequest)
            executor = DriverExecutor(self._program, self.origin.device_index or 0, self._folder, check_time)
            return DriverRunner(entry.request, job, record, executor)

        return with_shrunk(job, record, open_runner, title, self._check_cancelled)

    def run_unshrunk(self, entry: Entry, title: str | None) -> Iterator[tuple[Job, Record]]:
        request = entry.request
        assert isinstance(request, DriverRequest)
        job = functools.reduce(Job.as_thorough_as, (item.job for item in entry.items))
        files, started = {str(path): digests.of_file(path) for path in request.files}, now()
        try:
            with progress_bar(title) as progress:
                progress(f"running {self._program.name}", 0, 0)
                runs = Runs(request, job, functools.partial(self._call, job))
        except MdriverError as error:
            self.last_run = Ended("", "")
            yield from ((replace(job, shrink_limit_s=None), record) for record in entry.stopped(error, self.origin))
            return
        self.last_run = runs.checked.ended
        for item in entry.items:
            problem = item.job.problem
            names = [name for name in runs.checked.passes if problem.pass_name in (None, name)]
            for name in (name for name in names if all(name != stored.pass_name for stored in item.stored)):
                record = self._record(request, of_pass := replace(job, problem=problem), name, runs)
                yield of_pass, entry.annotated(replace(record, files=files, started=started), item)

    def _call(self, job: Job, words: Sequence[str], variables: Mapping[str, str]) -> Ended:
        timeout_s = _TIMEOUT_S if job.timeout_s is None else job.timeout_s or math.inf
        environment = {**self._environment, **job.miopen_variables, **variables, SEED: str(job.data.seed)}
        self._lock.limit_s = job.timeout_s
        with self._lock.held(self._check_cancelled):  # from outside, there is no telling when it times
            return self._launcher.run(words, environment, timeout_s)

    def _record(self, request: DriverRequest, job: Job, name: str, runs: Runs) -> Record:
        checked, later = runs.checked, [output for output in runs.timed[-1:] if name in output.passes]
        deciding = next((output for output in later if not output.verdict(name)[0].ok), checked)
        (status, message), said, stamp = deciding.verdict(name), checked.by_pass[name], checked.stamp
        versions = {key: stamp[field] for key, field in _STAMPED_VERSIONS.items() if field in stamp}
        samples = [] if status.stopped else runs.samples(name)
        noise = noise_of(samples, job.timing.noise) if samples and job.timing.noise else None
        notes = [*request.notes, *runs.notes]
        notes += [f"Note: {time_note}."] if samples and (time_note := request.op.driver_form.time_note) else []
        notes += [shortfall(noise, len(samples), "timing")] if noise and not noise.met and status.ok else []
        return replace(
            blank_record(job, self.origin),
            pass_name=name,
            status=status,
            message=message,
            retryable=status is Status.CRASHED and (deciding.ended.interrupted or bool(deciding.refusal)),
            notes=notes,
            device=self.origin.device or stamp.get("GPU Model"),
            versions={**versions, **self.origin.versions},
            solver=said.solver,
            solver_id=said.solver_id,
            algorithm=said.algorithm,
            kernels="MIOpen",
            seed=job.data.seed,
            reproduce=self._reproduction(job, runs) if status.needs_reproducing else None,
            timing=Method(Clock.DRIVER, Hold.OFF, Cache.WARM, job.timing.graph) if samples else None,
            time_ms=statistics.median(samples) if samples else None,
            samples_ms=samples,
            noise=noise,
            passes=[] if job.problem.pass_name else checked.passes,
        )

    def _reproduction(self, job: Job, runs: Runs) -> str:
        """It needs no mdriver, so it can go into a report to MIOpen's makers."""
        variables = {**runs.variables, **({SEED: str(job.data.seed)} if job.data.seed != DEFAULT_SEED else {})}
        variables |= {_VISIBLE: self._environment[_VISIBLE]} if self.origin.device_index else {}
        return behind_variables(job, [str(self._program), *runs.words], **variables)


def _visible_name(index: int) -> str:
    """The driver always takes the first device that it sees."""
    listed = os.environ.get(_VISIBLE) or os.environ.get("CUDA_VISIBLE_DEVICES")
    if not listed:
        return str(index)
    if index >= len(names := listed.split(",")):
        raise RunError(f"there is no device {index}: only {listed} are visible")
    return names[index].strip()


def _ask_hip(index: int, check_cancelled: CancelCheck) -> DeviceInfo | None:
    """The driver may work where hip-python does not."""
    with (
        contextlib.suppress(MdriverError),
        contextlib.closing(Worker(Setup(DeviceRequest("hip", index)), check_cancelled)) as worker,
    ):
        return worker.opened.info
    return None
