"""Starts the driver, never through a shell, and sees that nothing of it outlives mdriver."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from multiprocessing.connection import wait
from pathlib import Path
from typing import NamedTuple

from mdriver.base.errors import RunError
from mdriver.base.waiting import Wait
from mdriver.session.runner import CancelCheck
from mdriver.session.worker import manner_of_death, was_killed

_POLL_S = 0.1
_USUAL_S = 60.0
_MOST_OUTPUT, _MOST_LINES = 16 << 20, 100_000  # of its end, where the times and verdicts are
# Told of each process group, it kills the last when its input ends. That covers kill -9, and a wrapper's children.
_KEEPER = """
import os, sys
group = 0
for line in sys.stdin: group = int(line)
if group: os.killpg(group, 9)
"""


class Ended(NamedTuple):
    out: str
    err: str
    death: str = ""  # how it ended, unless with status 0
    interrupted: bool = False  # by the time limit, or from outside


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

    def run(self, words: Sequence[str], environment: Mapping[str, str], timeout_s: float) -> Ended:
        try:
            child = subprocess.Popen(
                [self._program, *words],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,  # apart, or the library's log would land in the middle of a buffered verdict
                bufsize=0,
                cwd=self._folder,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            raise RunError(f"--driver: cannot start {self._program}: {error.strerror}") from error
        assert child.stdout and child.stderr
        outputs = {pipe.fileno(): bytearray() for pipe in (child.stdout, child.stderr)}
        try:
            self._entrust(child.pid)
            subject = " ".join([self._program.name, *words])
            ended = self._follow(child, outputs, Wait(lambda: subject, timeout_s, quiet_s=_USUAL_S))
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            self._entrust(0)
            child.stdout.close()
            child.stderr.close()
        ends = (b"\n".join(output.rsplit(b"\n", _MOST_LINES)[-_MOST_LINES:]) for output in outputs.values())
        out, err = (end.decode(errors="replace") for end in ends)
        if not ended:
            return Ended(out, err, f"timed out after {timeout_s:.3g} s (--timeout SECONDS sets the limit)", True)
        return Ended(
            out, err, manner_of_death(child.returncode) if child.returncode else "", was_killed(child.returncode)
        )

    def _follow(self, child: subprocess.Popen[bytes], outputs: Mapping[int, bytearray], limit: Wait) -> bool:
        """Says whether it ended in time."""
        talking = set(outputs)
        while not limit.is_over():
            self._check_cancelled()
            has_ended = child.poll() is not None
            ready = wait(talking, 0 if has_ended else _POLL_S) if talking else []
            for pipe in talking.intersection(ready):
                outputs[pipe].extend(chunk := os.read(pipe, 1 << 16))
                del outputs[pipe][:-_MOST_OUTPUT]
                talking -= set() if chunk else {pipe}
            if has_ended and not ready:  # a child of its own may hold the pipes open
                return True
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(0 if talking else _POLL_S)
        return False

    def _entrust(self, group: int) -> None:
        assert self._keeper.stdin
        with contextlib.suppress(OSError):
            self._keeper.stdin.write(b"%d\n" % group)

    def close(self) -> None:
        self._keeper.communicate()
