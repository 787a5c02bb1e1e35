"""Tables for our own subcommands."""

import sys
from collections.abc import Collection, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

_UNLIMITED = 1 << 20
_GAP = 3  # between columns, on a terminal

Row = dict[str, str | Text]  # by heading


class Tables:
    """Users' text is never read as markup, and what is piped is never wrapped."""

    def __init__(self, figures: Collection[str], spared_in_turn: Sequence[str] = ()) -> None:
        """`figures` are aligned to the right. Columns are spared until a table fits the terminal."""
        self._figures, self._spared_in_turn = figures, spared_in_turn
        self.on_terminal = sys.stdout.isatty()
        self.console = Console(
            markup=False, highlight=False, emoji=False, width=None if self.on_terminal else _UNLIMITED
        )

    def print(self, rows: Sequence[Row]) -> None:
        if not rows:
            return
        headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
        # Measured here, as rich takes milliseconds for each row.
        widths = {name: max(cell_len(name), *(cell_len(str(row[name])) for row in rows)) for name in headings}
        for spared in self._spared_in_turn:
            if sum(width + _GAP for width in widths.values()) - _GAP > self.console.width:
                widths.pop(spared, None)
        self.console.print(self._table(list(widths), rows))
        self.console.line()

    def _table(self, headings: Sequence[str], rows: Sequence[Row]) -> Table:
        columns = (
            Column(name, justify="right" if name in self._figures else "left", overflow="fold") for name in headings
        )
        table = Table(*columns, box=box.SIMPLE_HEAD if self.on_terminal else None, show_edge=False, pad_edge=False)
        for row in rows:
            table.add_row(*(row[heading] for heading in headings))
        return table
