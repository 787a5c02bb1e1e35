"""Takes `kernel<<<...>>>` out of a host function, for the two compilers that cannot read it. That never runs."""

import re
from pathlib import Path

from mdriver.runtime.source import Kernel

_CONFIGURATION = re.compile(rb"(?<!<)<<<(?!<)(?:(?!<<<)[^;])*?>>>[\s\\]*\(")
_BLANKS, _NAME_BACKWARDS = b" \t\r\n\\", re.compile(rb"[\w:#]*")
_LINE_END = re.compile(rb"\\?\r?\n")


def files_without_launches(kernel: Kernel) -> dict[Path, bytes]:
    """Only those that have any. Every line keeps its number."""
    edited = ((path, text, _without_launches(text)) for path, text in kernel.users_files().items() if b"<<<" in text)
    return {path: new for path, old, new in edited if new != old}


def _without_launches(text: bytes) -> bytes:
    for launch in reversed(list(_CONFIGURATION.finditer(text))):
        if (start := _start_of_name(text[: launch.start()].rstrip(_BLANKS))) is not None:
            line_ends = b"".join(_LINE_END.findall(text, start, launch.end()))
            text = text[:start] + b"hipLaunchKernelGGL(" + line_ends + text[launch.end() :]  # which expands to nothing
    return text


def _start_of_name(text: bytes) -> int | None:
    """Of the name, with any template arguments, in which the text ends."""
    end, depth = len(text), 0
    while end and (depth or text.endswith(b">", 0, end)):
        end -= 1
        depth += text.startswith(b">", end) - text.startswith(b"<", end)
    before = text[:end].rstrip(_BLANKS)
    name = _NAME_BACKWARDS.match(before[::-1])
    return len(before) - name.end() if name and name.end() else None
