"""Files and folders that mdriver writes."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from mdriver.base.errors import RunError, UsageError


def make_writable_folder(option: str, folder: Path) -> None:
    """Called before any work is done, so that none is lost to a mistyped path."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(f"{option}: cannot write to {folder}: {cause}") from error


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
