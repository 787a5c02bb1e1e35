"""Cuts a stream into blocks of whole lines, which can be searched far faster than each line by itself."""

import re
from collections.abc import Callable, Iterable, Iterator

from mdriver.base.errors import UsageError
from mdriver.base.text_file import NOT_TEXT
from mdriver.logs import continuation

LONGEST_LINE = 64 << 10  # bytes, with its continuations
LONGEST_SKIPPED = 64 << 20
_ESCAPES = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\r\n]*(?:\x07|\x1b\\)|\([A-Z])")
# Zeros between the characters are from `>>` in PowerShell. Any others are damage, such as the hole that a crash leaves.
_SPACING_ZERO, _ZEROS = re.compile(rb"\0(?:(?<=\0[^\0]\0)|(?=[^\0]\0))"), re.compile(rb"\0+")
_BLOCK_COMMENT = re.compile(rb"<(?<![^\s]<)(?:!--(?:(?!<!--).)*?-->|#(?:(?!<#).)*?#>)(?=[ \t]*\n)", re.DOTALL)
_LOGGER_ALONE = re.compile(rb"\[LogCmd\w+\] *\n")


class EndlessLine(UsageError):
    """What was read before it is good."""


class Block:
    def __init__(self, raw: bytes, first_number: int, line_end: bytes, had_zeros: bool, is_last: bool = False) -> None:
        self.had_zeros = had_zeros
        # A progress bar's carriage return ends a line too, but not for the editor in which its number is looked up.
        self.text = raw.replace(b"\r", b"\n")
        if b"<" in raw:
            self.text = _BLOCK_COMMENT.sub(lambda comment: b"#" * len(comment[0]), self.text)
        self.length = len(raw)  # of what is not left to the next block
        self._raw, self._line_end, self._is_last = raw, line_end, is_last
        self._counted, self._number = 0, first_number

    def number_at(self, position: int) -> int:
        """Positions must not decrease."""
        self._number += self._raw.count(self._line_end, self._counted, position)
        self._counted = position
        return self._number

    def line_from(self, start: int, name_at: int) -> tuple[bytes, int] | None:
        """With its continuations, and where the next starts. None leaves it to the next block, where it may go on."""
        line, end = continuation.line_from(self.text, start, name_at)
        if self._is_last or self.text[end : end + 1].isalnum() or not continuation.is_at_end(self.text, end):
            return line, end
        if end - start > LONGEST_LINE:
            return line + continuation.UNFINISHED.encode(), end
        self.length = start
        return None

    def logger_before(self, start: int) -> bytes:
        """The line before, if it is the logger's prefix, behind which a page or a mail has wrapped the line."""
        previous = self.text.rfind(b"\n", 0, max(0, start - 1)) + 1
        return self.text[previous : start - 1] + b" " if _LOGGER_ALONE.search(self.text, previous, start) else b""


def blocks(chunks: Iterable[str], too_long: Callable[[int, bytes], None]) -> Iterator[Block]:
    """Each ends with a line's end. `too_long` is given the number and the start of each line that is skipped.

    They are in UTF-8, which is searched faster than a string.
    """
    left = rest = line_end = b""  # whole lines that the last block left over, and a part of a line
    number, unended, skipping, had_zeros = 1, 0, False, False
    try:
        for chunk in _short_pieces(chunks):
            unended = unended + len(chunk) if _first_end(chunk) == len(chunk) else 0
            if unended > LONGEST_SKIPPED:
                raise EndlessLine(f"it has a line of over {LONGEST_SKIPPED >> 20} MiB, and is no text file")
            had_zeros = b"\0" in chunk
            text = _cleaned(rest, chunk)
            if skipping or _first_end(text) > LONGEST_LINE:
                if not skipping:
                    too_long(number + left.count(line_end or b"\n"), text[:1024])
                end = _first_end(text)
                text, skipping = text[end:], end == len(text)
            cut = _end_of_whole_lines(text)
            whole, rest = left + text[:cut], text[cut:]
            if cut:
                line_end = b"\n" if b"\n" in whole or line_end == b"\n" else b"\r"
                yield (block := Block(whole, number, line_end, had_zeros))
                left, number = whole[block.length :], block.number_at(block.length)
    except UsageError:
        yield Block(left + b"\n", number, line_end or b"\n", had_zeros, is_last=True)
        raise
    yield Block(left + rest + b"\n", number, line_end or b"\n", had_zeros, is_last=True)


def _cleaned(start: bytes, chunk: bytes) -> bytes:
    text = start + (_ZEROS.sub(NOT_TEXT.encode(), _SPACING_ZERO.sub(b"", chunk)) if b"\0" in chunk else chunk)
    if b"\x1b" in text:  # before any search, as grep colours parts of words
        text = _without_escapes(text)
    return text.replace(b"\r\n", b"\n") if b"\r" in text else text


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
    end = len(text) - text.endswith(b"\r")  # whose \n may be yet to come
    return max(text.rfind(b"\n", 0, end), text.rfind(b"\r", 0, end)) + 1
