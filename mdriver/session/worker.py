"""Keeps the device in a process of its own, because a kernel can abort or hang the process that launched it."""

import contextlib
import ctypes
import mmap
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from mdriver.base import machine
from mdriver.base.capture import taken_from
from mdriver.base.errors import KernelError, MdriverError, RunError
from mdriver.base.files import memory_file
from mdriver.base.waiting import Wait
from mdriver.runtime import backends
from mdriver.session.runner import Answer, CancelCheck, Limits, Listener, Opened, Setup, Task
from mdriver.session.spawning import spawn
from mdriver.session.worker_process import Board

_POLL_S = 0.1
_TIDYING_S = 1.0  # after Ctrl-C, to remove its half-written files
_CLOSING_S = 10.0
_USUAL_S = 20.0  # for a start, even on a busy machine
_TIMEOUT_HINT = "--timeout SECONDS sets the limit"


def was_killed(code: int | None) -> bool:
    """From outside, and not for something that it did."""
    return code in (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP, -signal.SIGINT, -signal.SIGQUIT, -signal.SIGXCPU)


def manner_of_death(code: int | None) -> str:
    if code == -signal.SIGTERM:  # a batch system sends it to every process; let ours come, rather than blame a kernel
        time.sleep(_TIDYING_S)
    names: dict[int, str] = {number: number.name for number in signal.Signals}
    return f"died of {names.get(-code, f'signal {-code}')}" if code and code < 0 else f"ended with status {code}"


class Worker:
    def __init__(self, setup: Setup, check_cancelled: CancelCheck = lambda: None) -> None:
        backends.check_platform()
        self._setup, self._check_cancelled = setup, check_cancelled
        self._process: _Process | None = None
        self.revive()

    def revive(self) -> None:
        if self._process:
            return
        try:
            self._process = _Process(self._setup.folder, self._setup.quiet, self._check_cancelled)
        except OSError as error:
            raise RunError(f"cannot start a worker process ({error}); try --in-process") from error
        try:
            self.opened: Opened = self._process.ask(self._setup, Limits(self._setup.opening_timeout_s), Listener())
        except BaseException:
            self._discard()
            raise

    def call(self, task: Task[Answer], limits: Limits, listener: Listener) -> Answer:
        self.revive()
        assert self._process
        try:
            answer: Answer = self._process.ask(task, limits, listener)
        except BaseException:
            self._discard()
            raise
        return answer

    def set_libraries(self, variables: Mapping[str, str], search: bool) -> None:
        if (setup := replace(self._setup, variables=variables, libraries_search=search)) != self._setup:
            self._setup = setup
            self.renew()

    def renew(self) -> None:
        self.close()

    def close(self) -> None:
        try:
            if self._process:
                with contextlib.suppress(MdriverError):  # every result is in, and a spoilt device may refuse to close
                    self._process.ask(None, Limits(_CLOSING_S, self._setup.opening_timeout_s), Listener())
                    self._process.let_exit(self._setup.opening_timeout_s)
        finally:
            self._discard()

    def _discard(self) -> None:
        process, self._process = self._process, None
        if process:
            process.end()


class _Process:
    def __init__(self, folder: Path | None, quiet: bool, check_cancelled: CancelCheck) -> None:
        self._last_words, self._quiet, self._check_cancelled = "", quiet, check_cancelled
        self._captured = memory_file()
        with memory_file() as file:
            file.truncate(ctypes.sizeof(Board))
            self._board = Board.from_buffer(mmap.mmap(file.fileno(), 0))
            self._child, channel = spawn(folder)
            with channel:
                with contextlib.suppress(ConnectionError):  # it has died already, and `ask` tells why
                    socket.send_fds(channel, [b"."], [file.fileno(), self._captured.fileno()])
                self._connection = Connection(channel.detach())
        assert self._child.stdout
        self._output = self._child.stdout
        os.set_blocking(self._output.fileno(), False)

    def ask(self, request: object, limits: Limits, listener: Listener) -> Any:
        board = self._board
        board.note_progress("starting", 0, 0)
        self._last_words = ""
        starting = Wait(lambda: "the device to open, or the solver to plan", limits.starting_s, _TIMEOUT_HINT, _USUAL_S)
        try:
            self._connection.send(request)
            while True:
                self._pause(self._connection)
                while self._connection.poll():
                    kind, value = self._connection.recv()
                    if kind == "report":
                        listener.report(value)
                        continue
                    self._pass_on_output()
                    if kind == "error":
                        raise value
                    return value
                self._check_cancelled()
                listener.progress(self._stage, board.done, board.total)
                if self._child.poll() is not None and not self._connection.poll():
                    raise EOFError
                if (since := board.activity.waiting_since) and time.monotonic() - since > limits.device_s:
                    hang = f"timed out after {limits.device_s:.3g} s while {self._stage}; {_TIMEOUT_HINT}"
                    error = RunError(board.activity.blame(hang))
                    self._signal(signal.SIGKILL)
                    raise error
                if self._stage == "starting":
                    starting.check()
        except (EOFError, ConnectionError):
            cause = board.activity.blame(self._cause_of_death())
            raise (RunError if was_killed(self._child.returncode) else KernelError)(cause) from None

    @property
    def _stage(self) -> str:
        return str(self._board.stage.decode())

    def _pause(self, *others: Connection) -> None:
        wait([*others, *([] if self._output.closed else [self._output.fileno()])], _POLL_S)
        self._pass_on_output()

    def _pass_on_output(self) -> None:
        """To stderr, so that nothing which a runtime or a user's solver prints can get among the results."""
        if self._output.closed or (chunk := self._output.read(1 << 20)) is None:
            return
        if not chunk:
            self._output.close()
        self._pass_on(chunk.decode(errors="replace"))

    def _pass_on(self, text: str) -> None:
        self._last_words = (self._last_words + text)[-2000:]
        if self._quiet:
            return
        with contextlib.suppress(OSError, AttributeError):  # stderr may be closed
            sys.stderr.write(text)
            sys.stderr.flush()

    def _cause_of_death(self) -> str:
        self._wait_at_most(_TIDYING_S)
        self._pass_on_output()
        self._pass_on(taken_from(self._captured))
        code = self._child.returncode
        lines = [line for line in self._last_words.splitlines() if line.strip()]
        hint = "the host may be out of memory" if code == -signal.SIGKILL else ""
        telling = next((line for line in reversed(lines) if " fault" in line), lines[-1] if lines else hint)
        return f"the worker process {manner_of_death(code)} while {self._stage}" + (
            f": {telling.strip()}" if telling else ""
        )

    def let_exit(self, limit_s: float) -> None:
        """A profiler writes its results now."""
        wait = Wait(lambda: "the worker process to end", limit_s, quiet_s=_CLOSING_S)
        while not self._output.closed and self._child.poll() is None and not wait.is_over():
            self._pause()
        while self._child.poll() is None and not wait.is_over():
            self._wait_at_most(_POLL_S)

    def end(self) -> None:
        """Leaves no process and no temporary folder."""
        try:
            if self._child.poll() is None:
                self._signal(signal.SIGINT)
                self._wait_at_most(_TIDYING_S)
        finally:
            self._signal(signal.SIGKILL)
        self._wait_at_most(_CLOSING_S)  # a driver can keep even a killed process
        self._pass_on(taken_from(self._captured))
        self._captured.close()
        self._connection.close()
        self._output.close()
        if self._child.returncode:
            with contextlib.suppress(OSError):
                for folder in Path(tempfile.gettempdir()).glob(f"{machine.scratch_prefix(self._child.pid)}*"):
                    shutil.rmtree(folder, ignore_errors=True)

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._child.pid, number)

    def _wait_at_most(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(seconds)
