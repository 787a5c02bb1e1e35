"""Hashes of files, by which a resumed batch tells whether a record is about what is there now."""

import functools
import hashlib
from collections.abc import Iterable
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
UNKNOWN = "unknown"  # in place of a hash, it matches no file
_LENGTH = 16


def of_text(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_LENGTH]


def of_file(path: Path) -> str:
    """Empty for one that cannot be read."""
    digest = hashlib.sha256()
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            while piece := file.read(1 << 20):
                digest.update(piece)
    except OSError:
        return ""
    return digest.hexdigest()[:_LENGTH]


def of_all(parts: Iterable[object]) -> str:
    return of_text(repr(list(parts)).encode())


@functools.cache
def of_mdriver() -> str:
    """Its version stays while somebody edits a kernel in a checkout."""
    return of_all(of_file(path) for path in sorted(PACKAGE.rglob("*")) if path.suffix in (".py", ".hip", ".h", ".cpp"))
