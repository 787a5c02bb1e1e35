"""Runs mdriver as a user does: in a process of its own."""

import contextlib
import json
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from mdriver.runtime.device import DeviceInfo

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "tests/samples"
EXAMPLE = ROOT / "examples/my_solver.py"
TARGETS = ["gfx942", *(pytest.param(t, marks=pytest.mark.thorough) for t in ("gfx90a", "gfx950", "gfx1100", "gfx1201"))]
SMALL = "bnorm -n 4 -c 3 -H 6 -W 6 -m 1"
HOPPER = DeviceInfo("cuda", 0, "Hopper", "sm_90", 132, 32, 227 << 10, 50 << 20, 80 << 30, "")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return self.out.splitlines()

    @property
    def records(self):
        return [json.loads(line) for line in self.lines]

    def assert_passed(self):
        assert (self.code, self.err) == (0, ""), self.out
        assert not any(word in self.out for word in ("error", "Error", "failed", "FAILED"))
        return self

    def assert_refused(self, code, *causes):
        assert self.code == code, self.out + self.err
        assert self.err.startswith("Error: ") and self.err.count("\n") == 1, self.err
        for cause in causes:
            assert cause in self.err
        return self

    def assert_lines(self, *patterns):
        """Each pattern matches a whole line, and in this order."""
        rest = iter(self.lines)
        for pattern in patterns:
            assert any(re.fullmatch(pattern, line) for line in rest), f"{pattern}\n{self.out}{self.err}"
        return self


@dataclass(frozen=True)
class Driver:
    environment: dict
    folder: Path
    program: tuple = ("-m", "mdriver")

    def start(self, line, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        command = [sys.executable, *self.program, *shlex.split(line)]
        return subprocess.Popen(command, env=self.environment, cwd=self.folder, stdin=subprocess.PIPE, **options)

    def __call__(self, line, stdin="", **options):
        with self.start(line, **options) as process:
            try:
                out, err = process.communicate(stdin, timeout=300)
            finally:
                process.kill()
        return Result(process.returncode, out, err)

    def env(self, **changes):
        """None removes a variable."""
        merged = {**self.environment, **changes}
        return replace(self, environment={name: str(value) for name, value in merged.items() if value is not None})

    def record(self, line, code=0):
        result = self(f"{line} --json -")
        assert result.code == code, result.out + result.err
        (record,) = result.records
        return record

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
        assert len(result.records) >= len(lines)
        return result.records

    def assert_caught(self, edits, lines, options="-- -i 1"):
        """With these faults planted, every pass of every line is found wrong."""
        result = self.patched(*edits).batch(lines, options)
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

    def patched(self, *edits):
        """A copy of mdriver with edits of the form (file, old text, new text)."""
        copy = self.folder / "patched"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(ROOT / "mdriver", copy / "mdriver")
        for file, old, new in edits:
            path = copy / "mdriver" / file
            assert path.read_text().count(old) == 1, f"{old!r} must occur once in {file}"
            path.write_text(path.read_text().replace(old, new))
        return self.ahead_on_path(copy)

    def ahead_on_path(self, folder):
        return self.env(PYTHONPATH=f"{folder}:{self.environment['PYTHONPATH']}")

    def without(self, *packages):
        for package in packages:
            self.write(f"hidden/{package}/__init__.py", "raise ImportError('hidden')")
        return self.ahead_on_path(self.folder / "hidden")

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def python(self, code, *arguments):
        """A user's own program."""
        return replace(self, program=("-c", textwrap.dedent(code)))(shlex.join(arguments))

    def hip_calls(self):
        """From the stand-in's log: a name, and its last argument or a kernel's number of blocks."""
        lines = (self.folder / "calls.log").read_text().splitlines()
        return [(name, int(number)) for name, number in map(str.split, lines)]

    def processes(self):
        """The command lines of all that are alive and were started from this test."""
        return list(self.process_folders().values())

    def process_folders(self):
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"={self.environment['MDRIVER_TUNING_DB']}\0".encode() in (process / "environ").read_bytes():
                    found[process] = (process / "cmdline").read_bytes()
        return found


def config_lines(name):
    return [line for line in (ROOT / "configs" / name).read_text().splitlines() if line and line[0] != "#"]


def in_every_type(*lines):
    """Each line has {} in place of its base argument's suffix."""
    return [line.format(suffix) for line in lines for suffix in ("", "fp16", "bfp16")]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def read_records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
