"""Cuts a stream into blocks of whole lines, which can be searched far faster than each line by itself."""

import re
from collections.abc import Callable, Iterable, Iterator

from mdriver.base.text_file import NOT_TEXT

LONGEST_LINE = 64 << 10  # bytes, with its continuations
_CONTINUED = re.compile(rb"[^#]*(?:(?<=[\s'\"]-)#[^#]*)*\\(?:\s+#.*|\s*)")  # -# is a flag of conv
_ESCAPES = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\r\n]*(?:\x07|\x1b\\)|\([A-Z])")
# Zeros between the characters are from `>>` in PowerShell. Any others are damage, such as the hole that a crash leaves.
_SPACING_ZERO, _ZEROS = re.compile(rb"\0(?:(?<=\0[^\0]\0)|(?=[^\0]\0))"), re.compile(rb"\0+")
_COMMENT = re.compile(rb"\s*#")


class Block:
    def __init__(self, raw: bytes, first_number: int, line_end: bytes, had_zeros: bool) -> None:
        self.had_zeros = had_zeros
        # A progress bar's carriage return ends a line too, but not for the editor in which its number is looked up.
        self.text = raw.replace(b"\r", b"\n")
        self._raw, self._line_end = raw, line_end
        self._counted, self._number = 0, first_number

    def number_at(self, position: int) -> int:
        """Positions must not decrease."""
        self._number += self._raw.count(self._line_end, self._counted, position)
        self._counted = position
        return self._number

    def line_from(self, start: int) -> tuple[bytes, int]:
        """With its continuations joined on, and where the next one starts."""
        end = self.text.find(b"\n", start)
        line = self.text[start:end]
        if b"\\" not in line:
            return line, end + 1
        pieces: list[bytes] = []
        while _is_continued(line) or (pieces and _COMMENT.match(line)):
            pieces.append(b"" if _COMMENT.match(line) else _without_backslash(line))
            if end + 1 == len(self.text):
                line = b""
                break
            start, end = end + 1, self.text.find(b"\n", end + 1)
            line = self.text[start:end]
        return b" ".join([*pieces, line]), end + 1


def _is_continued(line: bytes) -> bool:
    return b"\\" in line and bool(_CONTINUED.fullmatch(line))


def _without_backslash(line: bytes) -> bytes:
    return re.sub(rb"\\(?:\s+#.*|\s*)$", b"", line)


def blocks(chunks: Iterable[str], too_long: Callable[[int], None]) -> Iterator[Block]:
    """Each ends with a line's end. `too_long` is given the number of each line that is skipped.

    They are in UTF-8, which is searched faster than a string.
    """
    rest, number, skipping, had_zeros = b"", 1, False, False
    line_end = b""
    for chunk in _short_pieces(chunks):
        had_zeros = b"\0" in chunk
        text = rest + (_ZEROS.sub(NOT_TEXT.encode(), _SPACING_ZERO.sub(b"", chunk)) if had_zeros else chunk)
        if b"\x1b" in text:  # before any search, as grep colours parts of words
            text = _without_escapes(text)
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n")
        if skipping or _first_end(text) > LONGEST_LINE:
            if not skipping:
                too_long(number)
            end = _first_end(text)
            text, skipping = text[end:], end == len(text)
        cut = _end_of_whole_lines(text)
        if len(text) - cut > LONGEST_LINE and b"\n" in text[cut:]:  # continued without end
            cut = text.rfind(b"\n") + 1
        whole, rest = text[:cut], text[cut:]
        if whole:
            line_end = b"\n" if b"\n" in whole or line_end == b"\n" else b"\r"
            block = Block(whole, number, line_end, had_zeros)
            yield block
            number = block.number_at(cut)
    yield Block(rest + b"\n", number, line_end or b"\n", had_zeros)


def _short_pieces(chunks: Iterable[str]) -> Iterator[bytes]:
    """So that only a block's first line can be too long."""
    for chunk in map(str.encode, chunks):
        yield from (chunk[start : start + LONGEST_LINE] for start in range(0, len(chunk), LONGEST_LINE))


def _without_escapes(text: bytes) -> bytes:
    for _ in range(8):  # a log has few kinds, and one replacement for each is quicker than the pattern
        if not (found := _ESCAPES.search(text)):
            return text
        text = text.replace(found[0], b"")
    return _ESCAPES.sub(b"", text)


def _first_end(text: bytes) -> int:
    return min((at for at in (text.find(b"\n"), text.find(b"\r")) if at >= 0), default=len(text))


def _end_of_whole_lines(text: bytes) -> int:
    def start_of_line(end: int) -> int:
        start = text.rfind(b"\n", 0, end) + 1
        return max(start, text.rfind(b"\r", start, end) + 1)

    cut = end = start_of_line(len(text) - text.endswith(b"\r"))  # whose \n may be yet to come
    while end and text.rfind(b"\\", 0, end) >= 0:
        line = text[(start := start_of_line(end - 1)) : end - 1]
        if _is_continued(line):
            cut = start
        elif not _COMMENT.match(line):
            break
        end = start
    return cut
