"""What a C library writes to descriptor 2."""

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from mdriver.base.files import memory_file

file: BinaryIO | None = None  # a worker's is also open in its parent, which reads it if the library aborts


@dataclass
class Captured:
    text: str = ""


@contextlib.contextmanager
def captured_stderr() -> Iterator[Captured]:
    """The text is there once the block has ended."""
    global file
    file, captured = file or memory_file(), Captured()
    sys.stderr.flush()
    usual = os.dup(2)
    os.dup2(file.fileno(), 2)
    try:
        yield captured
    finally:
        os.dup2(usual, 2)
        os.close(usual)
        captured.text = taken_from(file)


def taken_from(file: BinaryIO) -> str:
    file.seek(0)
    written = file.read()
    file.seek(0)
    file.truncate()
    return written.decode(errors="replace")
