"""Other people's text, made safe to show."""

import re

# What XML forbids or UTF-8 cannot hold, and what would move a terminal's cursor or reorder the letters of a command.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    r"""Tabs and line feeds stay; other control characters are spelt out, as in \x1b."""
    return text if text.isprintable() else _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
