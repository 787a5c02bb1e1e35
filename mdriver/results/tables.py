"""Tables for our own subcommands."""

import sys
from collections.abc import Collection, Iterator, Sequence
from functools import cache

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from mdriver.base.printable import printable
from mdriver.results.figures import filled_headings

_UNLIMITED = 1 << 20
_GAP, _PIPED_GAP = 3, 2  # between columns
# rich takes a millisecond for each row. A larger table looks the same, except that no cell is folded.
_MOST_ROWS_FOR_RICH, _WIDEST_FOR_RICH = 500, 5000
_FOLDED_WIDTH = 32
_MOST_PADDING = 500  # or one endless command would lengthen every row

Row = dict[str, str | Text]  # by heading


class Tables:
    """Users' text is never read as markup, and what is piped is never wrapped."""

    def __init__(self, figures: Collection[str], spared_in_turn: Sequence[str] = (), folded: str = "") -> None:
        """`figures` are aligned to the right. Columns are spared until a table fits the terminal, with one `folded`."""
        self._figures, self._spared_in_turn, self._folded = figures, spared_in_turn, folded
        self.on_terminal = sys.stdout.isatty()
        self.console = Console(
            markup=False, highlight=False, emoji=False, width=None if self.on_terminal else _UNLIMITED
        )
        self._painted = cache(self._paint)

    def print_line(self, *cells: str | Text) -> None:
        """Quick enough to be called for every record."""
        print(*(self._styled(cell, _one_line(cell)) for cell in cells), flush=True)

    def print(self, rows: Sequence[Row]) -> None:
        if not rows:
            return
        headings = filled_headings(rows)
        widths = {name: max(map(_width, {name, *(str(row[name]) for row in rows)})) for name in headings}
        for spared in self._spared_in_turn:
            needed = (min(width, _FOLDED_WIDTH) if name == self._folded else width for name, width in widths.items())
            if sum(width + _GAP for width in needed) - _GAP > self.console.width:
                widths.pop(spared, None)
        if len(rows) <= _MOST_ROWS_FOR_RICH and sum(widths.values()) <= _WIDEST_FOR_RICH:
            self.console.print(self._table(list(widths), rows))
        else:
            sys.stdout.writelines(self._lines({name: min(w, _MOST_PADDING) for name, w in widths.items()}, rows))
        self.console.line()

    def _table(self, headings: Sequence[str], rows: Sequence[Row]) -> Table:
        columns = (
            Column(name, justify="right" if name in self._figures else "left", overflow="fold") for name in headings
        )
        table = Table(*columns, box=box.SIMPLE_HEAD if self.on_terminal else None, show_edge=False, pad_edge=False)
        for row in rows:
            table.add_row(*(cell if isinstance(cell := row[name], Text) else printable(cell) for name in headings))
        return table

    def _lines(self, widths: dict[str, int], rows: Sequence[Row]) -> Iterator[str]:
        gap = " " * (_GAP if self.on_terminal else _PIPED_GAP)
        columns = [(name, width, str.rjust if name in self._figures else str.ljust) for name, width in widths.items()]

        def line(row: Row) -> str:
            cells = []
            for name, width, pad in columns:
                text = _one_line(cell := row[name])
                text = pad(text, width if text.isascii() else width + len(text) - cell_len(text))
                cells.append(text if isinstance(cell, str) else self._styled(cell, text))
            return f"{gap.join(cells)}\n"

        yield (heading := line({name: Text(name, style="table.header") for name in widths}))
        if self.on_terminal:
            rule = box.SIMPLE_HEAD.substitute(self.console.options).head_row_horizontal
            yield rule * min(len(Text.from_ansi(heading.rstrip("\n"))), self.console.width) + "\n"
        yield from map(line, rows)

    def _styled(self, cell: str | Text, text: str) -> str:
        return text if isinstance(cell, str) or not cell.style else self._painted(text, cell.style)

    def _paint(self, text: str, style: str) -> str:
        with self.console.capture() as captured:
            self.console.print(Text(text, style=style), end="", soft_wrap=True)
        return captured.get()


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def _one_line(cell: str | Text) -> str:
    text = str(cell)
    return text if text.isprintable() else " ".join(printable(text).split())
