"""Finds the lines of a block that are worth reading. Each search starts with a literal, which makes it quick."""

import re
from collections.abc import Callable

from mdriver.ops.base_args import OP_OF

Search = Callable[[bytes, int], int]  # where, from a position on, such a line is; the text's length for nowhere

# Not a part of a path, nor the tag of the driver's own log, which can be most of a file.
_AFTER_A_NAME = re.compile(rb"""(?:\.exe)?["')`]*:?(?:[ \t\\\x80-\xff](?!Info|Trace)|\n)""")
_NO_COMMENT = re.compile(rb"\n(?=[ \t]*[^\s#])")
_FLAG = re.compile(rb"-(?<=[ \t]-)-?[A-Za-z]")
_STEMS = "|".join(sorted({base_arg[:3] for base_arg in OP_OF}))
_AHEAD_OF_FLAGS = re.compile(rf"(?:\xef\xbb\xbf)?\s*(?:\d+\s+|.*\$\S+\s+)?(?:{_STEMS})\w*\s+".encode())


def naming(name: bytes) -> Search:
    def search(text: bytes, position: int) -> int:
        while (at := text.find(name, position)) >= 0:
            if _AFTER_A_NAME.match(text, position := at + len(name)):
                return at
        return len(text)

    return search


def any_line(text: bytes, position: int) -> int:
    if not position:
        return 0
    return found.end() if (found := _NO_COMMENT.search(text, position - 1)) else len(text)


def bare_line(text: bytes, position: int) -> int:
    while flag := _FLAG.search(text, position):
        start = text.rfind(b"\n", 0, flag.start()) + 1
        if _AHEAD_OF_FLAGS.fullmatch(text, start, flag.start()):
            return start
        position = text.find(b"\n", flag.end())
    return len(text)


def no_line(text: bytes, position: int) -> int:
    return len(text)
