"""Where a report goes: a file, which appears whole or not at all, or a stream."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path

from mdriver.base import pipes
from mdriver.base.errors import RunError, UsageError
from mdriver.base.files import atomic_write, check_folder
from mdriver.base.text_file import on_disk
from mdriver.results.writing import STDOUT

_STDOUT, _STDERR = 1, 2


class Destination:
    """Refuses before any work is done."""

    def __init__(self, path: Path, force: bool, inputs: Iterable[Path]) -> None:
        self._path, self._name = path, "stdout" if path == STDOUT else str(path)
        self._stream: int | Path | None = _STDOUT if path == STDOUT else None
        try:
            status = os.fstat(_STDOUT) if path == STDOUT else path.stat()
        except OSError as error:
            if isinstance(error, FileNotFoundError) and (folder := path.resolve().parent).is_dir():
                check_folder("-o", folder)
                return
            raise UsageError(f"-o: cannot write {self._name}: {error.strerror}") from error

        regular = stat.S_ISREG(status.st_mode)
        if stat.S_ISDIR(status.st_mode):
            raise UsageError(f"-o: {self._name} is a folder")
        if regular and any(_is_same(status, on_disk(source)) for source in inputs):
            raise UsageError(f"-o: {self._name} is an input, and is never replaced")
        # /dev/stdout may lead to a file that the shell appends to.
        self._stream = next((own for own in (_STDOUT, _STDERR) if _is_same(status, own)), None if regular else path)
        if self._stream is None and status.st_size and not force:
            raise UsageError(f"-o: {path} exists; add --force to replace it")

    @property
    def is_file(self) -> bool:
        return self._stream is None

    @property
    def is_stdout(self) -> bool:
        return self._stream == _STDOUT

    def write(self, content: bytes) -> None:
        if self._stream is None:
            self._replace_file(content)
            return
        try:
            named = self._stream if isinstance(self._stream, Path) else None
            with open(
                pipes.open_to_write(named, os.O_WRONLY) if named else self._stream, "wb", closefd=bool(named)
            ) as stream:
                stream.write(content)
        except BrokenPipeError:
            raise  # `| head` is no cause for a message
        except OSError as error:
            raise RunError(f"cannot write {self._name}: {error.strerror}") from error

    def _replace_file(self, content: bytes) -> None:
        target = self._path.resolve() if self._path.is_symlink() else self._path
        with atomic_write(target, "-o") as draft:
            draft.write_bytes(content)
            with contextlib.suppress(OSError):
                shutil.copymode(target, draft)


def _is_same(status: os.stat_result, file: int | Path) -> bool:
    try:
        return os.path.samestat(status, os.fstat(file) if isinstance(file, int) else file.stat())
    except OSError:
        return False
