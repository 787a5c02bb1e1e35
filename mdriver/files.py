"""Folders that the user names for output."""

import tempfile
from pathlib import Path

from mdriver.errors import UsageError


def make_writable_folder(option: str, folder: Path) -> None:
    """Called before any work is done, so that none is lost to a mistyped path."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(f"{option}: cannot write to {folder}: {cause}") from error
