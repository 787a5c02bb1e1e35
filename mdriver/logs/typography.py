"""Undoes what editors and web pages do to a line."""

import re

from mdriver.base.text_file import NOT_TEXT

_BINARY = re.compile(rf"[\x00-\x08\x0e-\x1f\x7f-\x9f{NOT_TEXT}]+")
_INVISIBLE = "\N{BYTE ORDER MARK}\N{SOFT HYPHEN}\N{WORD JOINER}\u200b\u200c\u200d\u200e\u200f"
_SIGNS = str.maketrans("\u2018\u2019\u201c\u201d\N{MULTIPLICATION SIGN}", "''\"\"x", _INVISIBLE)
_DASHES = re.compile(r"""(?<![^\s'"])-?[\u2010-\u2015\N{MINUS SIGN}\uff0d][-\u2010-\u2015]?(?=([A-Za-z]\w)?)""")
_HTML_BREAK = re.compile(r"\\? ?<br ?/?>\s*(?=--?[A-Za-z])")


def normalised(raw: bytes) -> tuple[str, bool]:
    """With single spaces between its words, and whether it had bytes that are no text. Those stay, as NOT_TEXT."""
    line, binary = _HTML_BREAK.sub(" ", raw.decode()), 0
    if not (line.isascii() and line.isprintable()):
        line, binary = _BINARY.subn(NOT_TEXT, line.translate(_SIGNS))
        # One typographic dash may stand for two, so the name that follows decides.
        line = _DASHES.sub(lambda dash: "--" if dash[1] else "-", line)
    return " ".join(line.split()).lstrip(f"{NOT_TEXT} "), bool(binary)
