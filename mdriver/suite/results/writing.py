"""Where records go: a JSON Lines file that only ever holds whole records, or stdout."""

import contextlib
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from mdriver.errors import RunError, UsageError
from mdriver.harness.record import Record

STDOUT = Path("-")


class ResultFile:
    """An existing file keeps its content until the first record takes its place; a new one goes if none comes."""

    def __init__(self, path: Path, force: bool, inputs: Iterable[Path] = ()) -> None:
        self._path = path
        self._size = 0
        self._created = self._regular = False
        if path == STDOUT:
            self._file = os.dup(1)
            return
        try:
            try:
                self._file, self._created = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666), True
            except FileExistsError:
                self._file = os.open(path, os.O_WRONLY)
        except OSError as error:
            raise UsageError(f"--json: cannot write {path}: {error.strerror}") from error
        self._regular = stat.S_ISREG(os.fstat(self._file).st_mode)
        if self._regular and (refusal := self._refusal(force, inputs)):
            self.close()
            raise UsageError(f"--json: {path} {refusal}")

    def _refusal(self, force: bool, inputs: Iterable[Path]) -> str | None:
        try:
            os.lockf(self._file, os.F_TLOCK, 0)
        except (BlockingIOError, PermissionError):
            self._created = False
            return "is being written by another run"
        except OSError:
            pass  # a file system without locks
        status = os.fstat(self._file)
        if any(source.exists() and os.path.samestat(status, source.stat()) for source in inputs):
            return "is an input, and is never replaced"
        return "exists; add --force to replace it, or use - for stdout" if status.st_size and not force else None

    def write(self, record: Record) -> None:
        line = unwritten = f"{record.to_json()}\n".encode()
        try:
            if self._regular and not self._size:
                os.ftruncate(self._file, 0)
            while unwritten:
                unwritten = unwritten[os.write(self._file, unwritten) :]
        except OSError as error:
            if self._regular:
                with contextlib.suppress(OSError):
                    os.ftruncate(self._file, self._size)  # drops the torn line
            raise RunError(f"--json: cannot write {self._path}: {error.strerror}") from error
        self._size += len(line)

    def close(self) -> None:
        if self._created and not os.fstat(self._file).st_size:
            self._path.unlink(missing_ok=True)
        os.close(self._file)
