"""Tells one build of the driver and its libraries from another of the same version."""

import contextlib
import re
from pathlib import Path

from mdriver.base import digests

TRACING = {"LD_DEBUG": "files"}  # the loader then names all that it loads, even through a wrapper script
_LOADED = re.compile(
    r"calling init: (/.*(?:MIOpen|rocblas|hipblas|comgr|hiprtc)[^/\n]*)$|initialize program: (.*)$", re.M
)


def build_of(program: Path, trace: str) -> str:
    """The libraries count by their size and time, as they take gigabytes."""
    parts: list[object] = [digests.of_file(program)]
    for path in sorted({Path(library or started) for library, started in _LOADED.findall(trace)} - {program}):
        with contextlib.suppress(OSError):
            parts += [path.name, (status := path.stat()).st_size, status.st_mtime_ns]
    return digests.of_all(parts)
