"""An interpreter that has imported mdriver, and forks for each command. It never opens a device.

Those imports take seconds, so one interpreter does them for all of pytest's workers, and forks a server for each.
"""

import fcntl
import hashlib
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

from tests.support import ROOT

TIMEOUT_S = 300
SMALL_WINDOWS = "small windows"  # among what is preloaded, as modules read their size when they are imported
_START = "import sys; from tests.support.forked import listen; listen(int(sys.argv[1]), sys.argv[2:])"


class Command(NamedTuple):
    code: str | None  # of a Python program; None for mdriver itself
    words: Sequence[str]
    environment: dict
    folder: os.PathLike
    injections: Sequence[Callable]
    shortcuts: Sequence[Callable]


class ForkServer:
    def __init__(self, environment, preloaded, folder):
        """The worker that comes first starts the interpreter, and leaves its socket in `folder` for the others."""
        self._folder, self._name = folder, hashlib.sha256(repr(preloaded).encode()).hexdigest()[:16]
        self._socket, self._process = socket.socket(socket.AF_UNIX), None
        with self._address() as address:
            try:
                self._socket.connect(address)
            except (FileNotFoundError, ConnectionRefusedError):
                self._start(address, environment, preloaded)
        self._connection = Connection(os.dup(self._socket.fileno()))
        self._threads = ThreadPoolExecutor(3)

    @contextmanager
    def _address(self):
        """For one worker at a time. It is spelt through a descriptor, as a socket's path may have only 108 bytes."""
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield f"/proc/self/fd/{folder}/{self._name}"
        finally:
            os.close(folder)

    def _start(self, address, environment, preloaded):
        (self._folder / self._name).unlink(missing_ok=True)
        with socket.create_server(address, family=socket.AF_UNIX) as listener:
            self._socket.connect(address)
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, str(listener.fileno()), *preloaded],
                env=environment,
                cwd=ROOT,
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
            )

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
        if self._process:
            with self._address():
                self._process.communicate()  # it ends with its input, and the other workers' servers go on
        self._threads.shutdown()


class ForkServers(dict):
    """By the libraries that each has imported besides mdriver. One starts when it is first needed."""

    def __init__(self, environment, folder):
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._environment = {**environment, "OMP_WAIT_POLICY": "passive"}  # as mdriver sets it ahead of PyTorch

    def __missing__(self, preloaded):
        return self.setdefault(preloaded, ForkServer(self._environment, preloaded, self._folder))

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
