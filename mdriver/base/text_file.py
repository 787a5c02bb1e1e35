"""Text files as people have them: plain or compressed, UTF-8 or UTF-16, named or on stdin."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mdriver.base import pipes
from mdriver.base.errors import MdriverError, UsageError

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
    return _decoded(_read_bytes(path, _PIECE))


def read_utf8(path: Path, descriptor: int | None = None) -> Iterator[bytes]:
    """The same text as UTF-8, and sooner, as it saves less of a cut-off archive. The file's `descriptor` stays open."""
    return map(str.encode, _decoded(_read_bytes(path, _CHUNK, descriptor)))


def split_lines(chunks: Iterable[bytes], longest: int) -> Iterator[bytes]:
    """With their ends, which are LF, CRLF or CR. It stops with the start of a line that is over `longest`."""
    rest = bytearray()
    for chunk in chunks:
        if b"\n" in chunk or b"\r" in chunk or rest.endswith((b"\n", b"\r")):
            *lines, last = b"".join((rest, chunk)).splitlines(keepends=True)
            rest = bytearray(last)  # even if it ends in CR, as LF may follow
            yield from lines
        else:
            rest += chunk
        if len(rest) > longest:
            break
    if rest:
        yield bytes(rest)


def _decoded(content: Iterable[bytes]) -> Iterator[str]:
    import webencodings

    chunks: Iterator[str] = webencodings.iter_decode(content, webencodings.UTF8)[0]
    return chunks


def _read_bytes(path: Path, piece_size: int, descriptor: int | None = None) -> Iterator[bytes]:
    from xopen import xopen

    chunk, is_ours = bytearray(), descriptor is None
    try:
        if descriptor is None:
            descriptor = os.dup(0) if path == STDIN else pipes.open_to_read(path)
        # By descriptor, so that the content decides on decompression, and not the file's name.
        with os.fdopen(descriptor, "rb", _CHUNK, closefd=is_ours) as raw:
            pipes.await_input(descriptor, name_of(path))
            file: Any = xopen(raw, "rb", threads=0)
            while piece := file.read1(piece_size):
                chunk += piece
                if len(chunk) >= _CHUNK:
                    yield bytes(chunk)
                    chunk.clear()
    except (MemoryError, MdriverError):
        raise
    except Exception as error:  # each decompressor has its own
        if isinstance(error, OSError) and error.errno:
            raise UsageError(f"cannot read {name_of(path)}: {error.strerror}") from error
        yield bytes(chunk)
        raise DamagedArchive(f"{name_of(path)} is a damaged or cut-off gzip file or other archive: {error}") from error
    yield bytes(chunk)
