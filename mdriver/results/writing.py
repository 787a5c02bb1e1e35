"""Where records go: a JSON Lines file that only ever holds whole records, or stdout."""

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mdriver.base.errors import RunError, UsageError
from mdriver.harness.job import Job
from mdriver.harness.record import Record
from mdriver.harness.selection.database import TuningDatabase

STDOUT = Path("-")


class Results:
    """Keeps nothing."""

    stored: Sequence[Record] = ()  # by the run that is being resumed

    def write(self, record: Record) -> None:
        pass

    def settle(self) -> None:
        pass


@contextlib.contextmanager
def open_results(
    path: Path | None, force: bool, jobs: Iterable[Job], inputs: Iterable[Path] = (), resume: bool = False
) -> Iterator[Results]:
    """They will replace none of the `inputs`, and no file of the jobs."""
    if not path:
        yield Results()
        return
    precious = filter(None, {*inputs, *(file for job in jobs for file in job.files), TuningDatabase().path})
    with contextlib.closing(_ResultFile(path, force, precious, resume)) as results:
        yield results


class _ResultFile(Results):
    """An existing file keeps its content until the first record takes its place; a new one goes if none comes."""

    def __init__(self, path: Path, force: bool, inputs: Iterable[Path], resume: bool) -> None:
        self._path = path
        self._size = 0  # of the whole records
        self._created = self._regular = self._settled = self._lacks_line_end = False
        if path == STDOUT:
            self._file = os.dup(1)
            return
        flags = os.O_APPEND | (os.O_RDWR if resume else os.O_WRONLY)
        try:
            try:
                self._file, self._created = os.open(path, flags | os.O_CREAT | os.O_EXCL, 0o666), True
            except FileExistsError:
                self._file = os.open(path, flags)
        except OSError as error:
            raise UsageError(f"--json: cannot write {path}: {error.strerror}") from error
        self._regular = stat.S_ISREG(os.fstat(self._file).st_mode)
        try:
            if self._regular and (refusal := self._refusal(force or resume, inputs)):
                raise UsageError(f"--json: {path} {refusal}")
            if resume:
                self._read_stored()
        except UsageError:
            self.close()
            raise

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

    def _read_stored(self) -> None:
        from mdriver.results.reading import parse_results

        if not self._regular:
            raise UsageError(f"--resume: {self._path} is not a regular file")
        with open(self._file, "rb", closefd=False) as file:  # closing another descriptor of it would drop the lock
            lines = file.read().rstrip().splitlines(keepends=True)
        self.stored, torn = parse_results((line.decode(errors="replace") for line in lines), str(self._path))
        self._size = sum(map(len, lines[:-1] if torn else lines))
        self._lacks_line_end = bool(lines) and not torn

    def settle(self) -> None:
        """Lets go of what the file held, but for the whole records of a run that is resumed."""
        if self._regular and not self._settled:
            with self._writing():
                os.ftruncate(self._file, self._size)
            self._append(b"\n" * self._lacks_line_end)
        self._settled = True

    def write(self, record: Record) -> None:
        self.settle()
        self._append(f"{record.to_json()}\n".encode())

    def _append(self, line: bytes) -> None:
        unwritten = line
        with self._writing():
            while unwritten:
                unwritten = unwritten[os.write(self._file, unwritten) :]
        self._size += len(line)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if self._regular:
                with contextlib.suppress(OSError):
                    os.ftruncate(self._file, self._size)  # drops the torn line
            raise RunError(f"--json: cannot write {self._path}: {error.strerror}") from error

    def close(self) -> None:
        if self._created and not self._settled:
            self._path.unlink(missing_ok=True)
        os.close(self._file)
