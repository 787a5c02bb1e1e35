"""A page with a trend for each problem. They are plain SVG, as there may be thousands."""

import math
from collections.abc import Iterable
from functools import partial

from mdriver.report.pages import render_page
from mdriver.results.history import table
from mdriver.results.history.trends import History, Trend

WIDTH, HEIGHT = 1000, 100  # of a plot's own coordinates
_LEAST_SPAN = 1.2  # of its times, so that a little noise looks little
_HEADINGS = [
    ("now", False),
    ("command", False),
    ("pass", False),
    ("change", True),
    ("trend", False),
    ("findings", False),
]


class _Plot:
    def __init__(self, trend: Trend, runs: int) -> None:
        self._runs, times = runs, trend.times
        every = [*times.values(), *(ms for _, ms in trend.fitted)] or [1.0]
        margin = math.sqrt(max(1, _LEAST_SPAN * min(every) / max(every)))
        self.low, self.high = min(every) / margin, max(every) * margin
        self.measured, self.fitted = self._points(times.items()), self._points(trend.fitted)
        self.times = " ".join(f"{times[run]:.4g}" if run in times else "-" for run in range(runs))

    def x(self, run: float) -> str:
        """Each run has a strip of its own, from `run` to the next whole number."""
        return f"{WIDTH * run / self._runs:.1f}".removesuffix(".0")

    def _points(self, times: Iterable[tuple[int, float]]) -> str:
        top, span = math.log(self.high), math.log(self.high) - math.log(self.low)
        return " ".join(f"{self.x(run + 0.5)},{HEIGHT * (top - math.log(ms)) / span:.0f}" for run, ms in times)


def render(history: History) -> str:
    return render_page(
        "history/page.html",
        history=history,
        counts=history.counts,
        table=table,
        cells=partial(table.cells, history),
        headings=_HEADINGS,
        rows=((trend, _Plot(trend, len(history.runs))) for trend in history.trends),
        width=WIDTH,
        height=HEIGHT,
    )
