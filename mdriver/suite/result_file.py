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
        status = os.fstat(self._file)
        self._regular = stat.S_ISREG(status.st_mode)
        if self._regular and not self._created:
            is_input = any(source.exists() and os.path.samestat(status, source.stat()) for source in inputs)
            if is_input or (status.st_size and not force):
                os.close(self._file)
                cause = "is an input, and is never replaced" if is_input else "exists; add --force to replace it"
                raise UsageError(f"--json: {path} {cause}")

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
        os.close(self._file)
        if self._created and not self._size:
            self._path.unlink(missing_ok=True)
