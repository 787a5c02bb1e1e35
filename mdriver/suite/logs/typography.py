"""Undoes what terminals, editors and web pages do to a line."""

import re

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\([A-Z])")
_BINARY = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ufffd]")
_INVISIBLE = "\N{BYTE ORDER MARK}\N{SOFT HYPHEN}\N{WORD JOINER}\u200b\u200c\u200d\u200e\u200f"
_SIGNS = str.maketrans("\u2018\u2019\u201c\u201d\N{MULTIPLICATION SIGN}", "''\"\"x", _INVISIBLE)
_DASHES = re.compile(r"""(?<![^\s'"])-?[\u2010-\u2015\N{MINUS SIGN}\uff0d][-\u2010-\u2015]?(?=([A-Za-z]\w)?)""")


def plain(raw: bytes) -> tuple[str, bool]:
    """With single spaces between its words, and whether it had bytes that are no text."""
    line, binary = raw.decode(errors="replace"), 0
    if not (line.isascii() and line.isprintable()):
        line, binary = _BINARY.subn(" ", _ESCAPES.sub("", line).translate(_SIGNS))
        # One typographic dash may stand for two, so the name that follows decides.
        line = _DASHES.sub(lambda dash: "--" if dash[1] else "-", line)
    return " ".join(line.split()), bool(binary)
