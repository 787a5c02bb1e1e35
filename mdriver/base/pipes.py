"""Opens files that may be pipes or terminals, at whose other end there may be nobody."""

import errno
import math
import os
import select
import time
from pathlib import Path

from mdriver.base.waiting import Wait

_POLL_S = 0.1
_NAMED_S = 3600.0  # any other pipe ends with the program at its other end
_USUAL_S = 5.0  # for such a program to start


def open_to_read(path: Path) -> int:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return descriptor


def await_input(descriptor: int, name: str) -> None:
    on_terminal, is_named = os.isatty(descriptor), Path(f"/dev/fd/{descriptor}").resolve().exists()
    subject = f"input on {name}" + " (Ctrl-D ends it)" * on_terminal
    wait = Wait(lambda: subject, _NAMED_S if is_named and not on_terminal else math.inf, quiet_s=_USUAL_S)
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    while not poller.poll(1000 * _POLL_S):
        wait.check()


def open_to_write(path: Path, flags: int) -> int:
    wait = Wait(lambda: f"a program to read {path}", _NAMED_S, quiet_s=_USUAL_S)
    while True:
        try:
            descriptor = os.open(path, flags | os.O_NONBLOCK)
        except OSError as error:
            if error.errno != errno.ENXIO or not path.is_fifo():
                raise
            wait.check()
            time.sleep(_POLL_S)
        else:
            os.set_blocking(descriptor, True)
            return descriptor
