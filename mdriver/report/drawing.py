"""What the plots have in common: their look, dots that lead to rows, and the way into the page."""

import contextlib
import io
import math
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from mdriver.base.printable import printable
from mdriver.results.ranking import Cost

GREY = "#8a919c"  # legible on the light page and on the dark one
ASPECT = 0.6  # height over width of a plot with dots; fixed, so that a label can follow a slope
_WIDTH = 6.4  # inches
_LINKED_DOTS = 1000  # further ones are drawn into one bitmap
_LONGEST_LABEL = 36
_COLOURS = {
    "fwd": "#2f7fd6",
    "bwd": "#ee8a1f",
    "wrw": "#17a287",
    "train": "#9467d6",
    "infer": "#56b9e0",
    "bias_fwd": "#d873b0",
    "bias_bwd": "#a68a3c",
}
_STYLE = {
    "svg.fonttype": "none",  # text stays text, in the browser's fonts
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "grid.color": GREY,
    "grid.alpha": 0.2,
    "legend.frameon": False,
}


class Dot(NamedTuple):
    x: float
    y: float
    row: Cost
    link: str


def colour_of(pass_name: str | None) -> str:
    return _COLOURS.get(pass_name or "", GREY)


def label(text: str) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= _LONGEST_LABEL else f"{line[: _LONGEST_LABEL - 1]}…"


def fits_log_axis(value: float | None) -> bool:
    return value is not None and 1e-15 < value < 1e15


@contextlib.contextmanager
def new_axes(name: str, height: float) -> Iterator[Axes]:
    """The name keeps a plot's ids apart from those of the others, and the same from run to run."""
    with matplotlib.style.context(["default", {**_STYLE, "svg.hashsalt": name}]), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of glyphs that matplotlib's font lacks, and of crowded labels
        yield Figure(figsize=(_WIDTH, height), layout="constrained").add_subplot()


def log_axes(axes: Axes, xs: Sequence[float], ys: Sequence[float]) -> None:
    axes.set(xscale="log", yscale="log", xlim=_limits(xs), ylim=_limits(ys), box_aspect=ASPECT)
    axes.grid()
    for axis in (axes.xaxis, axes.yaxis):
        _plain_ticks(axis)


def log_y_axis(axes: Axes, ys: Sequence[float]) -> None:
    axes.set(yscale="log", ylim=_limits(ys))
    _plain_ticks(axes.yaxis)


def _limits(values: Sequence[float]) -> tuple[float, float]:
    margin = max(1.25, math.pow(max(values) / min(values), 0.07))
    return min(values) / margin, max(values) * margin


def _plain_ticks(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    steps = (1, 2, 5) if high / low < 500 else (1,)
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]) if high / low < 5 else LogLocator(subs=steps))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def draw_dots(axes: Axes, dots: Sequence[Dot]) -> None:
    """They come costliest first, so that the small ones lie on top."""
    costliest = dots[0].row.total_ms or math.inf
    largest = 170 if len(dots) < _LINKED_DOTS else 50
    areas = [14 + largest * (dot.row.total_ms or 0) / costliest for dot in dots]
    colours = [colour_of(dot.row.record.pass_name) for dot in dots]
    alike = defaultdict(list)  # as markers of one size and colour, they are drawn ten times as fast
    for dot, area, colour in islice(zip(dots, areas, colours, strict=True), _LINKED_DOTS, None):
        alike[round(area), colour].append(dot)
    for (area, colour), some in alike.items():
        look: dict[str, Any] = {"color": colour, "markersize": math.sqrt(area), "markeredgewidth": 0, "alpha": 0.25}
        axes.plot([dot.x for dot in some], [dot.y for dot in some], "o", **look, zorder=2.5, rasterized=True)
    linked = dots[:_LINKED_DOTS]
    axes.scatter(
        [dot.x for dot in linked],
        [dot.y for dot in linked],
        s=areas[:_LINKED_DOTS],
        c=colours[:_LINKED_DOTS],
        alpha=0.72,
        linewidths=[0, 0],  # given one width, matplotlib 3.8 draws a lone dot without its link
        zorder=3,
        urls=[dot.link for dot in linked],
    )
    present = {dot.row.record.pass_name for dot in dots}
    keys = [Line2D([], [], color=_COLOURS[name], marker="o", ls="", label=name) for name in _COLOURS if name in present]
    if keys:
        spacing = {"handletextpad": 0, "columnspacing": 0.8, "borderaxespad": 0}
        axes.legend(handles=keys, loc="lower right", bbox_to_anchor=(1, 1), ncols=len(keys), **spacing)


def inline_svg(axes: Axes) -> str:
    figure, text = axes.figure, io.StringIO()
    assert isinstance(figure, Figure)
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(text, format="svg", transparent=True, dpi=150, metadata=no_metadata)
    # Inside HTML it needs no prologue or namespaces, and the style sheet sets its size.
    return re.sub(r'\A.*?<svg [^>]*(viewBox="[^"]*")[^>]*>', r"<svg \1>", text.getvalue(), count=1, flags=re.DOTALL)
