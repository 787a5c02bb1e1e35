"""Where records go: a JSON Lines file that only ever holds whole records, or stdout."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mdriver.base import pipes
from mdriver.base.errors import RunError, UsageError
from mdriver.base.files import atomic_write
from mdriver.harness.job import Job
from mdriver.harness.record import Record
from mdriver.harness.selection.database import TuningDatabase

if TYPE_CHECKING:
    from mdriver.results.resumed import ResumedFile

STDOUT = Path("-")


class Results:
    """Keeps nothing."""

    stored: Sequence[Record] = ()  # by the run that is being resumed

    def write(self, record: Record) -> None:
        pass

    def discard(self, records: Iterable[Record]) -> None:
        """Of these very objects in `stored`, `settle` will remove the lines. `stored` itself stays as it is."""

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
        self._created = self._regular = self._settled = False
        self._resumed: ResumedFile | None = None
        if path == STDOUT:
            self._file = os.dup(1)
            return
        flags = os.O_APPEND | (os.O_RDWR if resume else os.O_WRONLY)
        try:
            try:
                self._file, self._created = os.open(path, flags | os.O_CREAT | os.O_EXCL, 0o666), True
            except FileExistsError:
                self._file = pipes.open_to_write(path, flags)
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
        locked, status = _lock(self._file), os.fstat(self._file)
        # The other run may have put a new file in its place, and so let go of this one.
        if not (locked and self._path.exists() and os.path.samestat(status, self._path.stat())):
            self._created = False
            return "is being written by another run"
        if any(source.exists() and os.path.samestat(status, source.stat()) for source in inputs):
            return "is an input, and is never replaced"
        return "exists; add --force to replace it, or use - for stdout" if status.st_size and not force else None

    def _read_stored(self) -> None:
        from mdriver.results.resumed import ResumedFile

        if not self._regular:
            raise UsageError(f"--resume: {self._path} is not a regular file")
        self._resumed = ResumedFile(self._path, self._file)
        self.stored, self._size = self._resumed.records, self._resumed.size

    def discard(self, records: Iterable[Record]) -> None:
        assert not self._settled
        if self._resumed:
            self._resumed.discard(records)

    def settle(self) -> None:
        """Lets go of what the file held, but for the whole records of a run that is resumed."""
        if self._regular and not self._settled:
            if self._resumed and self._resumed.needs_rewriting:
                self._replace_with(self._resumed.kept_text())
            self._resumed = None
            with self._writing():
                os.ftruncate(self._file, self._size)
                lacks_line_end = self._size > 0 and os.pread(self._file, 1, self._size - 1) not in b"\r\n"
            self._append(b"\n" * lacks_line_end)
        self._settled = True

    def _replace_with(self, text: Iterable[bytes]) -> None:
        """The new file is whole, on the disk and locked before it takes the name."""
        target, status = self._path.resolve(), os.fstat(self._file)
        with contextlib.ExitStack() as on_failure:
            with atomic_write(target, "--json") as draft:
                new = os.open(draft, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_EXCL, 0o600)
                on_failure.callback(os.close, new)
                _lock(new)
                for owner in ((-1, status.st_gid), (status.st_uid, -1)):
                    with contextlib.suppress(OSError):  # as far as this user may
                        os.fchown(new, *owner)
                with contextlib.suppress(OSError):  # a file system without permissions
                    shutil.copystat(target, draft)
                with open(new, "ab", closefd=False) as file:
                    file.writelines(text)
                os.fsync(new)
            on_failure.pop_all()
        old, self._file, self._size = self._file, new, os.fstat(new).st_size
        os.close(old)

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


def _lock(descriptor: int) -> bool:
    """False if another process holds the lock."""
    try:
        os.lockf(descriptor, os.F_TLOCK, 0)
    except (BlockingIOError, PermissionError):
        return False
    except OSError:
        pass  # a file system without locks
    return True
