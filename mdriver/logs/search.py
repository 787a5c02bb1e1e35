"""Finds the lines of a block that are worth reading. Each search starts with a literal, which makes it quick."""

import re
from collections.abc import Callable

from mdriver.ops import ops_by_base_arg

Search = Callable[[bytes, int], int]  # where, from a position on, such a line is; the text's length for nowhere

# The end of a driver's name. Not a part of a path, nor the tag of the driver's own log, which can be most of a file.
_NAME = rb"""river(?=[\w.-]{0,30}["')`]*[:,]?(?:["'](?<=,.)|[\x00-\x09\x0e-\x20\\\x7f-\xff](?!Info|Trace)|\n))"""
_SETTING = rb"""MIOPEN_(?:(?<=set MIOPEN_)|(?<=nv:MIOPEN_)|\w+(?:=|["']))"""  # as MIOpen's own log has none
_NO_COMMENT = re.compile(rb"\n(?=[ \t]*[^\s#])")
_FLAG = re.compile(rb"-(?<=[ \t]-)-?[A-Za-z]")
_STEMS = "|".join(sorted({base_arg[:3] for base_arg in ops_by_base_arg()}))
_BARE = re.compile(rf"\n(?=[ \t]*(?:[\d\"$*>-]\S*[ \t]+)?[`*\"']*(?:{_STEMS})\w*[ \t]+--?[A-Za-z])".encode())


def _searching(literal: bytes, source: bytes) -> Search:
    pattern = re.compile(source)

    def search(text: bytes, position: int) -> int:
        found = (first := text.find(literal, position)) >= 0 and pattern.search(text, first)
        return found.start() if found else len(text)

    return search


driver_name, setting = _searching(b"river", _NAME), _searching(b"MIOPEN_", _SETTING)


def any_line(text: bytes, position: int) -> int:
    if not position:
        return 0
    return found.end() if (found := _NO_COMMENT.search(text, position - 1)) else len(text)


def bare_line(text: bytes, position: int) -> int:
    if flag := _FLAG.search(text, position):
        start = text.rfind(b"\n", 0, flag.start())
        if start < 0:
            return 0
        if found := _BARE.search(text, start):
            return found.end()
    return len(text)


def no_line(text: bytes, position: int) -> int:
    return len(text)
