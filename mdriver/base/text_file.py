"""Text files as people have them: plain or gzip, UTF-8 or UTF-16, named or on stdin."""

import codecs
import contextlib
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mdriver.base.errors import UsageError

STDIN = Path("-")


def name_of(path: Path) -> str:
    return "stdin" if path == STDIN else str(path)


def on_disk(path: Path) -> Path:
    """For telling whether an output would replace it."""
    return Path("/dev/stdin") if path == STDIN else path


class DamagedArchive(UsageError):
    """What was read before it is good."""


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[io.BufferedIOBase]:
    """Gives UTF-8, which may have stray bytes and byte order marks in it. It is streamed, and never decoded whole."""
    try:
        with open(0 if path == STDIN else path, "rb", closefd=path != STDIN) as raw:
            file: Any = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            utf16 = file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            yield io.BufferedReader(_FromUtf16(file)) if utf16 else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DamagedArchive(f"{name_of(path)} is a damaged or cut-off gzip file: {error}") from error
    except OSError as error:
        raise UsageError(f"cannot read {name_of(path)}: {error.strerror}") from error


class _FromUtf16(io.RawIOBase):
    def __init__(self, file: io.BufferedIOBase) -> None:
        self._file, self._decoder = file, codecs.getincrementaldecoder("utf-16")(errors="replace")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        text = b""
        while not text and (chunk := self._file.read1(len(buffer) // 2)):  # two bytes become three at most
            text = self._decoder.decode(chunk).encode()
        buffer[: len(text)] = text
        return len(text)
