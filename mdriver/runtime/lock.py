"""Processes that share a device take turns to time on it."""

import contextlib
import math
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from mdriver.base.errors import RunError
from mdriver.base.waiting import Wait

# Not TMPDIR or a cache: those differ between users and between jobs on one machine.
_FOLDERS = ("/dev/shm", "/tmp")
_POLL_S = 0.002
_LIMIT_S = 3600.0  # above the time for which a command under --driver may hold it


class DeviceLock:
    """A lock on a file, which ends with its process. It is re-entrant."""

    def __init__(self, identity: str) -> None:
        self._name = f"mdriver.{identity}.lock"
        self._ours = False
        self.limit_s: float | None = None  # of a wait for it, as --timeout gives that
        if os.environ.get("MDRIVER_LOCK_DIR") and (file := self._open()) is not None:  # a mistake in it shows at once
            os.close(file)

    @contextlib.contextmanager
    def held(self, waiting: Callable[[], object] = lambda: None) -> Iterator[None]:
        """`waiting` is called again and again while another process holds it."""
        if self._ours or (file := self._open()) is None:
            yield
            return
        try:
            limit_s = _LIMIT_S if self.limit_s is None else self.limit_s or math.inf
            wait = Wait(lambda: _held_by(file), limit_s, "--timeout SECONDS sets the limit")
            while not _lock(file):
                waiting()
                wait.check()
                time.sleep(_POLL_S)
            self._ours = True
            yield
        finally:
            self._ours = False
            os.close(file)

    def _open(self) -> int | None:
        """None on a machine where nothing can be written."""
        if folder := os.environ.get("MDRIVER_LOCK_DIR"):
            try:
                Path(folder).mkdir(parents=True, exist_ok=True)
                return _open_for_everyone(Path(folder, self._name))
            except OSError as error:
                raise RunError(f"MDRIVER_LOCK_DIR: cannot write to {folder}: {error.strerror}") from error
        for folder in _FOLDERS:
            with contextlib.suppress(OSError):
                return _open_for_everyone(Path(folder, self._name))
        return None


def _lock(file: int) -> bool:
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise RunError(f"cannot lock the device ({error.strerror}): set MDRIVER_LOCK_DIR to a local folder") from error
    return True


def _held_by(file: int) -> str:
    """Linux lists each lock with its process, unless that is in another container."""
    path, holder = os.path.realpath(f"/proc/self/fd/{file}"), "a process that cannot be seen from here"
    with contextlib.suppress(OSError):
        pattern = rf"^\d+: FLOCK +\w+ +\w+ +([1-9]\d*) \w+:\w+:{os.fstat(file).st_ino} "
        if found := re.search(pattern, Path("/proc/locks").read_text(), re.MULTILINE):
            holder = f"process {found[1]}"
            holder += f" ({_command_of(int(found[1]))})"
    return f"the device's lock {path}, which is held by {holder}"


def _command_of(pid: int) -> str:
    """A worker's own command line says nothing, so it goes by its parent's."""
    command = Path(f"/proc/{pid}/cmdline").read_text(errors="replace")
    if "worker_process" not in command:
        return ascii(" ".join(command.replace("\0", " ").split())[:200])[1:-1]
    parent = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return f"the worker of process {parent}: {_command_of(parent)}"


def _open_for_everyone(path: Path) -> int:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        file = os.open(path, flags | os.O_CREAT | os.O_EXCL)
    except FileExistsError:
        return os.open(path, flags)  # Linux refuses O_CREAT on another user's file in such a folder
    os.fchmod(file, 0o644)  # whatever the umask
    return file
