"""Runs entries through the driver on one device."""

import contextlib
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
from mdriver.commands.lib.options import Options
from mdriver.core.flags import last_value, pairs_of
from mdriver.harness.noise import SURE_FROM, noise_of, shortfall, until_certain
from mdriver.harness.record import SOUND, Method, Record
from mdriver.harness.settings import Settings, most_thorough
from mdriver.runtime.device import DeviceInfo, DeviceRequest
from mdriver.runtime.turns import Turns
from mdriver.session.runner import Heed, Setup
from mdriver.session.worker import Worker

_PATIENCE_S = 1800.0  # for a whole command, in which MIOpen may compile and search
_VERSION_S = 10.0
_NOISE_LIMIT_S = 60.0  # each sample is a process
_VISIBLE = "HIP_VISIBLE_DEVICES"


class DriverLane:
    def __init__(self, options: Options, folder: Path | None, heed: Heed) -> None:
        self._program, self._heed, index = options["driver"], heed, options["device"]
        self._environment = {name: value for name, value in os.environ.items() if name != "MIOPEN_PERFORMANCE_LOGS"}
        self._environment[_VISIBLE] = _visible_name(index)
        self.blank = Record("", backend="miopendriver", kernels="MIOpen", device_index=index)
        info = _ask_hip(index, heed)
        if info:
            self.blank = replace(self.blank, device=info.name, arch=info.arch, compute_units=info.compute_units)
        self._turns = Turns(info.identity if info else f"hip-{re.sub(r'[^-0-9A-Za-z]', '', _visible_name(index))}")
        self._launcher = Launcher(self._program, folder, heed)
        self.close = self._launcher.close
        text, _ = self._launcher.run(["--version"], os.environ, _VERSION_S)
        version = re.search(r"MIOpen \(version: ([^)]+)\)", text)
        self.blank.versions = {"mdriver": __version__, **({"miopen": version[1]} if version else {})}

    def revive(self) -> None:
        """Each command has a process of its own."""

    def run(self, entry: Entry, title: str | None) -> Iterator[Record]:
        request = entry.request
        assert isinstance(request, DriverRequest)
        settings = most_thorough(*(one.job.settings for one in entry.passes))
        try:
            with progress_bar(title) as progress:
                progress(f"running {self._program.name}", 0, 0)
                words, outputs = self._outputs(request, settings)
        except MdriverError as error:
            yield from entry.stopped(error)
            return
        for one in entry.passes:
            problem = one.job.problem
            names = [problem.pass_name] if problem.pass_name else outputs[0].passes
            for name in (name for name in names if all(name != stored.pass_name for stored in one.stored)):
                record = self._record(replace(Record.of(problem, self.blank), pass_name=name), outputs, settings)
                record.passes = [] if problem.pass_name else names
                if record.status in ("failed", "crashed"):
                    record.reproduce = shlex.join([str(self._program), *words])
                yield entry.sign(record, one)

    def _outputs(self, request: DriverRequest, settings: Settings) -> tuple[list[str], list[Output]]:
        """The words that were run. With --noise, further runs give further samples."""
        passes = [problem.pass_name for problem in request.problems if problem.pass_name]
        words = [*request.words, "-t", "1", *(("-V", "1") if settings.verify else ())]
        if settings.iterations > request.jobs[0].settings.iterations:  # another line asks for more
            words += ["-i", str(settings.iterations)]
        outputs = [first := self._call(words, passes, settings)]
        if not passes:
            first.add_unfinished_pass(request.problems[0].op, last_value(pairs_of(words[1:]), "-F", "--forw"))
        timed = [name for name in first.passes if first.outcomes[name].time_ms]
        if settings.noise and all(first.verdict(name)[0] in SOUND for name in first.passes):
            limit_s = _NOISE_LIMIT_S if settings.noise_limit_s is None else settings.noise_limit_s
            deadline = time.monotonic() + limit_s
            enough = {name: until_certain(settings.noise, SURE_FROM) for name in timed}
            while enough and time.monotonic() < deadline:
                outputs.append(last := self._call([*words, "-V", "0"], timed, replace(settings, verify=False)))
                if any(last.verdict(name)[0] not in SOUND for name in timed):
                    break
                enough = {name: test for name, test in enough.items() if not test(_samples(outputs, name))}
        return words, outputs

    def _call(self, words: Sequence[str], passes: Sequence[str], settings: Settings) -> Output:
        patience_s = _PATIENCE_S if settings.timeout_s is None else settings.timeout_s or math.inf
        environment = {**self._environment, "MIOPEN_DEBUG_DRIVER_PRNG_SEED": str(settings.seed)}
        with self._turns.take(self._heed):  # from outside, there is no telling when it times
            return Output(*self._launcher.run(words, environment, patience_s), passes, settings.verify)

    def _record(self, record: Record, outputs: Sequence[Output], settings: Settings) -> Record:
        name, first, last = str(record.pass_name), outputs[0], outputs[-1]
        outcome, stamp = first.outcomes[name], first.stamp
        record.status, record.message = first.verdict(name)
        if name in last.passes and last.verdict(name)[0] not in SOUND:
            record.status, record.message = last.verdict(name)
        record.solver, record.solver_id, record.algorithm = outcome.solver, outcome.solver_id, outcome.algorithm
        record.device, record.seed = record.device or stamp.get("GPU Model"), settings.seed
        stamped = {
            key: stamp[field] for key, field in (("miopen", "MIOpen Driver"), ("rocm", "ROCm")) if field in stamp
        }
        record.versions = {**stamped, **record.versions}
        if (samples := _samples(outputs, name)) and not record.stopped:
            record.samples_ms, record.time_ms = samples, statistics.median(samples)
            record.timing = Method("driver", "off", "warm", settings.graph)
            record.noise = noise_of(samples, settings.noise) if settings.noise else None
            if record.noise and not record.noise.met and record.status != "failed":
                record.notes.append(shortfall(record.noise, len(samples), "timing"))
        return record


def _samples(outputs: Sequence[Output], name: str) -> list[float]:
    return [time_ms for output in outputs if (time_ms := output.outcomes[name].time_ms) is not None]


def _visible_name(index: int) -> str:
    """The driver always takes the first device that it sees."""
    listed = os.environ.get(_VISIBLE) or os.environ.get("CUDA_VISIBLE_DEVICES")
    if not listed:
        return str(index)
    if index >= len(names := listed.split(",")):
        raise RunError(f"there is no device {index}: only {listed} are visible")
    return names[index].strip()


def _ask_hip(index: int, heed: Heed) -> DeviceInfo | None:
    """The driver may work where hip-python does not."""
    with (
        contextlib.suppress(MdriverError),
        contextlib.closing(Worker(Setup(DeviceRequest("hip", index)), heed)) as worker,
    ):
        return worker.opened.info
    return None
