"""A page with the verdict, and a bar for each row's change."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from mdriver.report.pages import render_page
from mdriver.results import comparison_table
from mdriver.results.comparison import Comparison, Pair
from mdriver.results.figures import filled_headings

_WIDEST = math.log(2)  # the end of the bars' scale; a larger change fills its half


class _Row(NamedTuple):
    pair: Pair
    cells: Mapping[str, str]
    values: Mapping[str, float | None]  # by which the numeric cells sort


def render(comparison: Comparison) -> str:
    texts = list(comparison_table.rows(comparison))
    changes = (abs(math.log(change.ratio or 1)) for change in comparison.changes)
    reach = min(_WIDEST, max([math.log1p(3 * comparison.threshold), 0.01, *changes]))

    def place(ratio: float) -> str:
        """Along a bar's cell, in percent."""
        return f"{50 + 50 * max(-1, min(1, math.log(ratio) / reach if ratio else -1)):.1f}"

    return render_page(
        "comparison/page.html",
        comparison=comparison,
        counts=comparison.counts,
        devices=list(comparison_table.devices(comparison)),
        headings=[(heading, heading in comparison_table.NUMERIC) for heading in filled_headings(texts)],
        rows=(_Row(pair, row, _values(pair)) for pair, row in zip(comparison.pairs, texts, strict=True)),
        place=place,
    )


def _values(pair: Pair) -> dict[str, float | None]:
    change = pair.change
    return {
        "old ms": pair.old_ms,
        "old range": pair.old_ms,
        "new ms": pair.new.time_ms if pair.new else None,
        "change": change.ratio if change else None,
        "95% interval": change.interval[0] if change and change.interval else None,
    }
