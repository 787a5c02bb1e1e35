"""Files and folders that mdriver writes."""

import contextlib
import ctypes
import errno
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from mdriver.base.errors import RunError, UsageError

_NO_FOLDER = "it is not a folder"
_MFD_CLOEXEC = 1


def typed_path(text: str) -> Path:
    """A shell leaves a ~ alone behind a comma or a =. Path.expanduser would raise for an unknown user."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def check_folder(option: str, folder: Path) -> None:
    """Refuses what `make_writable_folder` plainly would, without making anything."""
    nearest = next((place for place in (folder, *folder.parents) if os.path.lexists(place)), folder)
    if not os.path.isdir(nearest):  # noqa: PTH112 (Path.is_dir raises without access)
        raise _unwritable(option, folder, _NO_FOLDER if nearest == folder else os.strerror(errno.ENOTDIR))
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise _unwritable(option, folder, os.strerror(errno.EACCES))


def make_writable_folder(option: str, folder: Path) -> None:
    """Called before any work is done, so that none is lost to a mistyped path."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _unwritable(
            option, folder, _NO_FOLDER if isinstance(error, FileExistsError) else error.strerror
        ) from error


def _unwritable(option: str, folder: Path, cause: str | None) -> UsageError:
    return UsageError(f"{option}: cannot write to {folder}: {cause}")


@contextlib.contextmanager
def atomic_write(path: Path, option: str = "") -> Iterator[Path]:
    """Gives a file to write, which replaces `path` once it is whole. `option` is the one that named the path."""
    draft = path.with_name(f".{path.name[:100]}.{os.urandom(6).hex()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        raise RunError(f"{option}{': ' * bool(option)}cannot write {path}: {error.strerror}") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def memory_file() -> BinaryIO:
    """A file without a name or a disk. Through libc, since some of conda's Pythons lack `os.memfd_create`."""
    if (descriptor := ctypes.CDLL(None, use_errno=True).memfd_create(b"mdriver", _MFD_CLOEXEC)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return os.fdopen(descriptor, "r+b", buffering=0)
