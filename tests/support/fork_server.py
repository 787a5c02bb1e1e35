"""An interpreter that has imported mdriver, and forks for each command. It never opens a device."""

import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

from tests.support import ROOT

TIMEOUT_S = 300
SMALL_WINDOWS = "small windows"  # among what is preloaded, as modules read their size when they are imported
_START = "import sys; from tests.support.forked import serve; serve(int(sys.argv[1]), sys.argv[2:])"


class Command(NamedTuple):
    code: str | None  # of a Python program; None for mdriver itself
    words: Sequence[str]
    environment: dict
    folder: os.PathLike
    injections: Sequence[Callable]
    shortcuts: Sequence[Callable]


class ForkServer:
    def __init__(self, environment, preloaded):
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), *preloaded],
                env=environment,
                cwd=ROOT,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        self._connection = Connection(os.dup(self._socket.fileno()))
        self._threads = ThreadPoolExecutor(3)

    def run(self, command, stdin, stdout=None, stderr=None):
        """The exit code, and the output as `communicate` gives it. An output that is None is a pipe."""
        message = pickle.dumps(command)
        with ExitStack() as childs_ends:

            def pipe(reading):
                ours, theirs = os.pipe()[:: 1 if reading else -1]
                childs_ends.callback(os.close, theirs)
                return theirs, self._threads.submit(*((_read, ours) if reading else (_write, ours, stdin)))

            outputs = [pipe(True) if file is None else (_descriptor(file), None) for file in (stdout, stderr)]
            socket.send_fds(self._socket, [b"."], [pipe(False)[0], *(file for file, _ in outputs)])
        self._connection.send_bytes(message)
        code = self._exit_code(self._connection.recv())
        return code, *(text and text.result(TIMEOUT_S) for _, text in outputs)

    def _exit_code(self, child):
        ended = False
        try:
            ended = self._connection.poll(TIMEOUT_S)
        finally:
            if not ended:
                os.kill(child, signal.SIGKILL)
            code = self._connection.recv()
        assert ended, f"the command took over {TIMEOUT_S} s"
        return code

    def close(self):
        self._connection.close()
        self._socket.close()
        self._process.wait()
        self._threads.shutdown()


class ForkServers(dict):
    """By the libraries that each has imported besides mdriver. One starts when it is first needed."""

    def __init__(self, environment):
        self._environment = {**environment, "OMP_WAIT_POLICY": "passive"}  # as mdriver sets it ahead of PyTorch

    def __missing__(self, preloaded):
        return self.setdefault(preloaded, ForkServer(self._environment, preloaded))

    def close(self):
        for server in self.values():
            server.close()


def _descriptor(file):
    return file if isinstance(file, int) else file.fileno()


def _read(descriptor):
    with open(descriptor, encoding="utf-8") as file:  # noqa: PTH123
        return file.read()


def _write(descriptor, text):
    with suppress(BrokenPipeError), open(descriptor, "w", encoding="utf-8") as file:  # noqa: PTH123
        file.write(text)
