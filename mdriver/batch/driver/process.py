"""Starts the driver, never through a shell, and sees that nothing of it outlives mdriver."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from multiprocessing.connection import wait
from pathlib import Path

from mdriver.base.errors import RunError
from mdriver.session.runner import CancelCheck
from mdriver.session.worker import manner_of_death

_POLL_S = 0.1
_MOST_OUTPUT = 64 << 20  # of its end, where the times and verdicts are
# Told of each process group, it kills the last when its input ends. That covers kill -9, and a wrapper's children.
_KEEPER = """
import os, sys
group = 0
for line in sys.stdin: group = int(line)
if group: os.killpg(group, 9)
"""


class Launcher:
    def __init__(self, program: Path, folder: Path | None, check_cancelled: CancelCheck) -> None:
        self._program, self._folder, self._check_cancelled = program, folder, check_cancelled
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _KEEPER],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def run(self, words: Sequence[str], environment: Mapping[str, str], timeout_s: float) -> tuple[str, str]:
        """Its stdout and stderr together, and how it ended unless with status 0."""
        try:
            child = subprocess.Popen(
                [self._program, *words],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                cwd=self._folder,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            raise RunError(f"--driver: cannot start {self._program}: {error.strerror}") from error
        output = bytearray()
        try:
            self._entrust(child.pid)
            ended = self._follow(child, output, time.monotonic() + timeout_s)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            self._entrust(0)
            assert child.stdout
            child.stdout.close()
        text = output.decode(errors="replace")
        if not ended:
            return text, f"timed out after {timeout_s:.3g} s (--timeout SECONDS sets the limit)"
        return text, manner_of_death(child.returncode) if child.returncode else ""

    def _follow(self, child: subprocess.Popen[bytes], output: bytearray, deadline: float) -> bool:
        """Says whether it ended in time."""
        assert child.stdout
        talking = True
        while time.monotonic() < deadline:
            self._check_cancelled()
            if talking and wait([child.stdout.fileno()], _POLL_S):
                output += (chunk := child.stdout.read(1 << 16))
                del output[:-_MOST_OUTPUT]
                talking = bool(chunk)
                continue
            with contextlib.suppress(subprocess.TimeoutExpired):  # a child of its own may hold the pipe open
                child.wait(0 if talking else _POLL_S)
                return True
        return False

    def _entrust(self, group: int) -> None:
        assert self._keeper.stdin
        with contextlib.suppress(OSError):
            self._keeper.stdin.write(b"%d\n" % group)

    def close(self) -> None:
        self._keeper.communicate()
