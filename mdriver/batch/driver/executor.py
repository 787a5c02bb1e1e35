"""Runs entries through the driver on one device."""

import contextlib
import functools
import math
import os
import re
import shlex
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from mdriver import __version__
from mdriver.base.errors import MdriverError, RunError
from mdriver.base.progress_bar import progress_bar
from mdriver.batch.driver.output import Output
from mdriver.batch.driver.process import Launcher
from mdriver.batch.driver.request import DriverRequest
from mdriver.batch.entries import Entry
from mdriver.core.flags import last_value, pairs_of
from mdriver.harness.job import Job
from mdriver.harness.record import Cache, Clock, Hold, Method, Origin, Record
from mdriver.harness.recording import blank_record
from mdriver.harness.timing.noise import SURE_FROM, noise_of, shortfall, until_certain
from mdriver.runtime.device import DeviceInfo, DeviceRequest
from mdriver.runtime.lock import DeviceLock
from mdriver.session.runner import CancelCheck, Setup
from mdriver.session.worker import Worker

_TIMEOUT_S = 1800.0  # for a whole command, in which MIOpen may compile and search
_VERSION_S = 10.0
_NOISE_LIMIT_S = 60.0  # each sample is a process
_STAMPED_VERSIONS = {"miopen": "MIOpen Driver", "rocm": "ROCm"}
_VISIBLE = "HIP_VISIBLE_DEVICES"


class DriverExecutor:
    def __init__(self, program: Path, index: int, folder: Path | None, check_cancelled: CancelCheck) -> None:
        self._program, self._check_cancelled = program, check_cancelled
        self._environment = {name: value for name, value in os.environ.items() if name != "MIOPEN_PERFORMANCE_LOGS"}
        self._environment[_VISIBLE] = _visible_name(index)
        info = _ask_hip(index, check_cancelled)
        self._lock = DeviceLock(info.identity if info else f"hip-{re.sub(r'[^-0-9A-Za-z]', '', _visible_name(index))}")
        self._launcher = Launcher(program, folder, check_cancelled)
        self.close = self._launcher.close
        text, _ = self._launcher.run(["--version"], os.environ, _VERSION_S)
        version = re.search(r"MIOpen \(version: ([^)]+)\)", text)
        versions = {"mdriver": __version__, **({"miopen": version[1]} if version else {})}
        name, arch, units = (info.name, info.arch, info.compute_units) if info else (None, None, None)
        self.origin = Origin("miopendriver", name, arch, units, index, versions)

    def revive(self) -> None:
        """Each command has a process of its own."""

    def run(self, entry: Entry, title: str | None) -> Iterator[Record]:
        request = entry.request
        assert isinstance(request, DriverRequest)
        job = functools.reduce(Job.as_thorough_as, (item.job for item in entry.items))
        try:
            with progress_bar(title) as progress:
                progress(f"running {self._program.name}", 0, 0)
                words, outputs = self._outputs(request, job)
        except MdriverError as error:
            yield from entry.stopped(error)
            return
        for item in entry.items:
            problem = item.job.problem
            names = [problem.pass_name] if problem.pass_name else outputs[0].passes
            for name in (name for name in names if all(name != stored.pass_name for stored in item.stored)):
                yield entry.annotated(self._record(replace(job, problem=problem), name, words, outputs), item)

    def _outputs(self, request: DriverRequest, job: Job) -> tuple[list[str], list[Output]]:
        """The words that were run. With --noise, further runs give further samples."""
        passes = [problem.pass_name for problem in request.problems if problem.pass_name]
        timing, verify = job.timing, job.checking.verify
        words = [*request.words, "-t", "1", *(("-V", "1") if verify else ())]
        if timing.iterations > request.jobs[0].timing.iterations:  # another line asks for more
            words += ["-i", str(timing.iterations)]
        outputs = [first := Output(*self._call(words, job), request.op, passes, verify)]
        if not passes:
            first.add_unfinished_pass(last_value(pairs_of(words[1:]), "-F", "--forw"))
        timed = [name for name in first.passes if first.by_pass[name].time_ms]
        if timing.noise and all(first.verdict(name)[0].ok for name in first.passes):
            deadline = time.monotonic() + (_NOISE_LIMIT_S if timing.noise_limit_s is None else timing.noise_limit_s)
            enough = {name: until_certain(timing.noise, SURE_FROM) for name in timed}
            while enough and time.monotonic() < deadline:
                outputs.append(last := Output(*self._call([*words, "-V", "0"], job), request.op, timed, verify=False))
                if not all(last.verdict(name)[0].ok for name in timed):
                    break
                enough = {name: test for name, test in enough.items() if not test(_samples(outputs, name))}
        return words, outputs

    def _call(self, words: Sequence[str], job: Job) -> tuple[str, str]:
        timeout_s = _TIMEOUT_S if job.timeout_s is None else job.timeout_s or math.inf
        environment = {**self._environment, "MIOPEN_DEBUG_DRIVER_PRNG_SEED": str(job.data.seed)}
        with self._lock.held(self._check_cancelled):  # from outside, there is no telling when it times
            return self._launcher.run(words, environment, timeout_s)

    def _record(self, job: Job, name: str, words: Sequence[str], outputs: Sequence[Output]) -> Record:
        first, last = outputs[0], outputs[-1]
        said, stamp = first.by_pass[name], first.stamp
        status, message = (last if name in last.passes and not last.verdict(name)[0].ok else first).verdict(name)
        versions = {key: stamp[field] for key, field in _STAMPED_VERSIONS.items() if field in stamp}
        samples = [] if status.stopped else _samples(outputs, name)
        noise = noise_of(samples, job.timing.noise) if samples and job.timing.noise else None
        return replace(
            blank_record(job.problem, self.origin),
            pass_name=name,
            status=status,
            message=message,
            notes=[shortfall(noise, len(samples), "timing")] if noise and not noise.met and status.ok else [],
            device=self.origin.device or stamp.get("GPU Model"),
            versions={**versions, **self.origin.versions},
            solver=said.solver,
            solver_id=said.solver_id,
            algorithm=said.algorithm,
            kernels="MIOpen",
            seed=job.data.seed,
            reproduce=shlex.join([str(self._program), *words]) if status.needs_reproducing else None,
            timing=Method(Clock.DRIVER, Hold.OFF, Cache.WARM, job.timing.graph) if samples else None,
            time_ms=statistics.median(samples) if samples else None,
            samples_ms=samples,
            noise=noise,
            passes=[] if job.problem.pass_name else first.passes,
        )


def _samples(outputs: Sequence[Output], name: str) -> list[float]:
    return [time_ms for output in outputs if (time_ms := output.by_pass[name].time_ms) is not None]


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
