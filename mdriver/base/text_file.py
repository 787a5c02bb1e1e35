"""Text files as people have them: plain or compressed, UTF-8 or UTF-16, named or on stdin."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mdriver.base.errors import UsageError

STDIN = Path("-")
NOT_TEXT = "\N{REPLACEMENT CHARACTER}"
_CHUNK = 1 << 16
_PIECE = 256  # small, since the read that meets the end of a cut-off archive gives nothing


def name_of(path: Path) -> str:
    return "stdin" if path == STDIN else str(path)


def on_disk(path: Path) -> Path:
    """For telling whether an output would replace it."""
    return Path("/dev/stdin") if path == STDIN else path


class DamagedArchive(UsageError):
    """What was read before it is good."""


def read_chunks(path: Path) -> Iterator[str]:
    """Streams the text. A byte that is no text becomes NOT_TEXT."""
    import webencodings

    chunks: Iterator[str] = webencodings.iter_decode(_read_bytes(path), webencodings.UTF8)[0]
    return chunks


def read_lines(path: Path) -> Iterator[str]:
    rest = ""
    for chunk in read_chunks(path):
        *lines, rest = (rest + chunk).split("\n")
        yield from lines
    yield rest


def _read_bytes(path: Path) -> Iterator[bytes]:
    from xopen import xopen

    chunk = bytearray()
    try:
        # By descriptor, so that the content decides on decompression, and not the file's name.
        with os.fdopen(os.dup(0) if path == STDIN else os.open(path, os.O_RDONLY), "rb", _CHUNK) as raw:
            file: Any = xopen(raw, "rb", threads=0)
            while piece := file.read1(_PIECE):
                chunk += piece
                if len(chunk) >= _CHUNK:
                    yield bytes(chunk)
                    chunk.clear()
    except Exception as error:  # each decompressor has its own
        if isinstance(error, OSError) and error.errno:
            raise UsageError(f"cannot read {name_of(path)}: {error.strerror}") from error
        yield bytes(chunk)
        raise DamagedArchive(f"{name_of(path)} is a damaged or cut-off gzip file or other archive: {error}") from error
    yield bytes(chunk)
