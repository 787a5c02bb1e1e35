"""Numbers and names as every table shows them."""

import math
import re
from collections.abc import Collection, Mapping, Sequence

from mdriver.base.errors import abridged

_MOST_DECIMALS = 12


def fixed(value: float, decimals: int, digits: int = 3) -> str:
    """With more decimals where a small value would have fewer significant digits."""
    if 0 < value < math.inf:
        exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])
        decimals = min(_MOST_DECIMALS, max(decimals, digits - 1 - exponent))
    return f"{value:.{decimals}f}"


def some_modules(names: Sequence[str]) -> str:
    """The first without its model's class, unless only a number would be left."""
    return abridged([*(re.sub(r"^\w+\.(?=\D)", "", name) for name in names[:1]), *names[1:]], 1)


def axis_heading(axis: str, taken: Collection[str]) -> str:
    """conv has a flag -#, for one."""
    return f"{axis} (varied)" if axis in taken else axis


def filled_headings(rows: Sequence[Mapping[str, object]]) -> list[str]:
    """An empty column is left out."""
    return [heading for heading in rows[0] if any(row[heading] for row in rows)] if rows else []


def counted(count: int, one: str, several: str) -> str:
    return f"{count:,} {one if count == 1 else several}"
