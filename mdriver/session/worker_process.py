"""What runs inside a worker. worker.py is the other end."""

import contextlib
import ctypes
import gc
import math
import mmap
import os
import signal
import socket
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection

from mdriver.base import capture
from mdriver.base.errors import explained
from mdriver.runtime.watchdog import Activity
from mdriver.session.runner import InProcess, Limits, Listener

_PR_SET_PDEATHSIG = 1


class Board(ctypes.Structure):
    """In memory that both processes map. Unlike a message, writing here cannot disturb a timing."""

    _fields_ = (
        ("activity", Activity),
        ("stage", ctypes.c_char * 64),
        ("done", ctypes.c_uint64),
        ("total", ctypes.c_uint64),
    )

    def note_progress(self, stage: str, done: int, total: int) -> None:
        self.stage, self.done, self.total = stage.encode(), done, total


def main() -> None:
    """Its stdin is a socket. A parent that is gone already shows as the end of input."""
    import resource

    gc.set_threshold(50_000)  # importing NumPy and the references makes many objects, and little garbage
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # After a stray access HIP aborts, and would write the process's and the GPU's memory to disk.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.environ["HSA_DISABLE_COREDUMP_ON_EXCEPTION"] = "1"

    with socket.socket(fileno=os.dup(0)) as channel:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        _, files, _, _ = socket.recv_fds(channel, 1, 2)
        with contextlib.suppress(KeyboardInterrupt, EOFError, ConnectionError):
            if files:
                board, capture.file = Board.from_buffer(mmap.mmap(files[0], 0)), os.fdopen(files[1], "r+b", buffering=0)
                _serve(Connection(channel.detach()), board)
    gc.freeze()  # the parent waits for the exit, most of which would be a pointless collection


def _serve(parent: Connection, board: Board) -> None:
    runner: InProcess | None = None

    def answer(work: Callable[[], object]) -> None:
        try:
            reply = "answer", work()
        except Exception as error:
            reply = "error", explained(error)
        parent.send(reply)

    def open_device() -> object:
        nonlocal runner
        board.activity.waiting_since = time.monotonic()
        runner = InProcess(setup)
        board.activity.waiting_since = 0
        runner.device.watchdog.activity = board.activity
        return runner.opened

    setup = parent.recv()
    answer(open_device)
    listener = Listener(lambda result: parent.send(("report", result)), board.note_progress)
    while runner and (task := parent.recv()):
        answer(partial(runner.call, task, Limits(math.inf), listener))
    if runner:
        answer(runner.close)
