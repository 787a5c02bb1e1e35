"""Undoes what editors and web pages do to a line."""

import re

_BINARY = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ufffd\udc80-\udcff]")
_INVISIBLE = "\N{BYTE ORDER MARK}\N{SOFT HYPHEN}\N{WORD JOINER}\u200b\u200c\u200d\u200e\u200f"
_SIGNS = str.maketrans("\u2018\u2019\u201c\u201d\N{MULTIPLICATION SIGN}", "''\"\"x", _INVISIBLE)
_WINDOWS_1252 = {0xDCA0: " ", 0xDC96: "\N{EN DASH}", 0xDC97: "\N{EM DASH}"}  # those bytes, which are no UTF-8
_DASHES = re.compile(r"""(?<![^\s'"])-?[\u2010-\u2015\N{MINUS SIGN}\uff0d][-\u2010-\u2015]?(?=([A-Za-z]\w)?)""")


def plain(raw: bytes) -> tuple[str, bool]:
    """With single spaces between its words, and whether it had bytes that are no text."""
    line, binary = raw.decode(errors="surrogateescape"), 0
    if not (line.isascii() and line.isprintable()):
        line, binary = _BINARY.subn("", line.translate(_SIGNS | _WINDOWS_1252))
        # One typographic dash may stand for two, so the name that follows decides.
        line = _DASHES.sub(lambda dash: "--" if dash[1] else "-", line)
    return " ".join(line.split()), bool(binary)
