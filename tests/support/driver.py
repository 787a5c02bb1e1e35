"""Runs mdriver through its command line: in a fork of a preloaded interpreter, or in a new one."""

import contextlib
import shlex
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from tests.support import injections, shortcuts
from tests.support.fork_server import SMALL_WINDOWS, TIMEOUT_S, Command, ForkServers
from tests.support.overlay import overlay
from tests.support.result import Result


@dataclass(frozen=True)
class Driver:
    environment: dict
    folder: Path
    servers: ForkServers | None  # None: each command is a new interpreter
    shortcuts: tuple = ()  # injections that only save time
    preloaded: tuple = ()
    injections: tuple = ()
    teams_may_fail: bool = False  # else another solver that takes over would hide a deadlock

    def __call__(self, line, stdin="", **options):
        return self._run(None, shlex.split(line), stdin, **options)

    def python(self, code, *arguments):
        """A user's own program."""
        return self._run(textwrap.dedent(code), arguments, "")

    def _run(self, code, words, stdin, **options):
        result = self._result_of(code, words, stdin, **options)
        assert self.teams_may_fail or "for each other in vain" not in (result.out or ""), result.out
        return result

    def _result_of(self, code, words, stdin, **options):
        if self.servers is not None:
            command = Command(code, words, self.environment, self.folder, self.injections, self.shortcuts)
            return Result(*self.servers[self.preloaded].run(command, stdin, **options))
        with self.start_python(*(("-c", code) if code else ("-m", "mdriver")), *words, **options) as process:
            try:
                out, err = process.communicate(stdin, timeout=TIMEOUT_S)
            finally:
                process.kill()
        return Result(process.returncode, out, err)

    def start(self, line, **options):
        """In a new interpreter."""
        return self.start_python("-m", "mdriver", *shlex.split(line), **options)

    def start_python(self, *words, **options):
        assert not self.injections, "a new interpreter cannot have injections"
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {**pipes, "text": True, "preexec_fn": _heed_ctrl_c, **options}
        return subprocess.Popen([sys.executable, *words], env=self.environment, cwd=self.folder, **options)

    # The same driver, with a difference.

    @property
    def fresh(self):
        """With new interpreters for the command and its worker, for when the process is the subject."""
        return replace(self, servers=None)

    @property
    def with_worker(self):
        """For when a kernel or a solver may crash or hang, or the worker is otherwise the subject."""
        return replace(self, shortcuts=tuple(one for one in self.shortcuts if one is not shortcuts.do_without_a_worker))

    @property
    def with_all_repeats(self):
        return replace(self, shortcuts=tuple(one for one in self.shortcuts if one is not shortcuts.repeat_twice))

    @property
    def with_small_windows(self):
        """So that a reference cuts even a small tensor into many pieces."""
        assert self.servers is not None
        return self.preloading(*self.preloaded, SMALL_WINDOWS)

    def with_teams_of(self, blocks):
        """Whether or not so many run at once. They wait only briefly."""
        brief = replace(self, teams_may_fail=True).setting("mdriver.runtime.wait_limit._LONGEST_WAIT_S", 0.05)
        return brief.setting("mdriver.runtime.device.DeviceInfo.largest_team", blocks)

    def preloading(self, *modules):
        return replace(self, preloaded=modules)

    def env(self, **changes):
        """None removes a variable."""
        merged = {**self.environment, **changes}
        return replace(self, environment={name: str(value) for name, value in merged.items() if value is not None})

    def ahead_on_path(self, folder):
        return self.env(PYTHONPATH=f"{folder}:{self.environment['PYTHONPATH']}")

    def injecting(self, function, *arguments):
        return replace(self, injections=(*self.injections, partial(function, *arguments)))

    def setting(self, name, value):
        return self.injecting(injections.set_constant, name, value)

    def without(self, *packages):
        return self.injecting(injections.hide, *packages)

    def planted(self, *edits):
        """With edits of the form (file in mdriver/kernels, old text, new text)."""
        return self.injecting(injections.use_kernels_in, overlay(self.folder.parent, edits))

    # Runs, with what is expected of them.

    def record(self, line, code=0):
        result = self(f"{line} --json -")
        assert result.code == code, result.out + result.err
        (record,) = result.records
        return record

    def again(self, reproduce, options="--json -"):
        """Runs a failure's command as a shell would, in which the cpu back end's variables are not set."""
        words = shlex.split(reproduce)
        settings = dict(word.split("=", 1) for word in words[: words.index("mdriver")])
        bare = self.env(MDRIVER_CPU_SHUFFLE=None, MDRIVER_CPU_WAVE=None)
        return bare.env(**settings)(f"{shlex.join(words[len(settings) + 1 :])} {options}")

    def batch(self, lines, options=""):
        return self(f"batch - --json - {options}", stdin="\n".join(lines))

    def assert_all_pass(self, lines, options=""):
        records = self.assert_every_pass(lines, options)
        assert len(records) == len(lines)
        return records

    def assert_every_pass(self, lines, options=""):
        """For lines that may have several."""
        result = self.batch(lines, options)
        others = [(r["command"], r["status"], r["message"]) for r in result.records if r["status"] != "passed"]
        assert (result.code, result.err, others) == (0, "", []), (result.err, others)
        assert len(result.records) >= len(lines) > 0
        return result.records

    def assert_caught(self, edits, lines, options="-- -i 1"):
        """With these faults planted, every pass of every line is found wrong."""
        result = self.planted(*edits).batch(lines, options)
        assert result.code == 1 and len(result.records) >= len(lines), result.err
        missed = [(record["command"], record["status"]) for record in result.records if record["status"] != "failed"]
        assert not missed, missed
        return result.records

    def assert_all_refused(self, causes, status="invalid"):
        """For each line, a part of its message."""
        records = self.batch(causes).records
        for record, (line, cause) in zip(records, causes.items(), strict=True):
            assert record["status"] == status and cause in record["message"], (line, record["message"])

    def dumps(self, lines, options=""):
        """For each line, which must pass, its tensors."""
        self.assert_all_pass(lines, f"--dump dumps {options}")
        loaded = [dict(np.load(path)) for path in sorted(self.folder.glob("dumps/*/*.npz"))]
        shutil.rmtree(self.folder / "dumps")
        return loaded

    # The test's folder, and what runs in it.

    @property
    def on_cpu(self):
        return self.environment.get("MDRIVER_BACKEND") == "cpu"

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def hip_calls(self):
        """From the stand-in's log: a name, and its last argument or a kernel's number of blocks."""
        lines = (self.folder / "calls.log").read_text().splitlines()
        return [(name, int(number)) for name, number in map(str.split, lines)]

    def processes(self):
        """The folders in /proc of all that are alive and were started from this test."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "cwd").readlink() == self.folder:
                    found.append(process)
        return found


def _heed_ctrl_c():
    """A shell starts a background job, such as these tests, with it ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (held := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return held
