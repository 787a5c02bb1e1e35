"""The page's three plots, as SVG."""

import math
from collections import defaultdict
from collections.abc import Sequence

from matplotlib.axes import Axes

from mdriver.report import drawing
from mdriver.report.contents import Report, sum_of_totals
from mdriver.report.drawing import GREY, Dot, fits_log_axis
from mdriver.report.roofs import Roofs
from mdriver.report.text import duration, three_digits
from mdriver.results.ranking import Cost

_BARS = 10
_HEIGHT = 4.1  # inches
_LINE = 0.05  # of a plot's height, for a line of text


def time_by_kind(report: Report) -> str:
    kinds: dict[tuple[str, str], list[Cost]] = defaultdict(list)
    for row in report.ranked:
        kinds[row.record.family or row.record.command.partition(" ")[0], row.record.pass_name or ""].append(row)
    bars = [
        (f"{drawing.label(family)} {drawing.label(pass_name)}", sum_of_totals(rows), drawing.colour_of(pass_name))
        for (family, pass_name), rows in kinds.items()
    ]
    bars.sort(key=lambda bar: -bar[1])
    if len(bars) > _BARS:
        rest = bars[_BARS - 1 :]
        bars[_BARS - 1 :] = [(f"{len(rest)} others", math.fsum(total for _, total, _ in rest), GREY)]
    names, totals, colours = zip(*bars, strict=True)
    shares = [total / report.total_ms for total in totals]
    with drawing.new_axes("time", 0.25 + 0.32 * len(bars)) as axes:
        drawn = axes.barh(range(len(bars)), shares, height=0.66, color=colours, tick_label=names)
        figures = [f"{share:.1%} · {duration(total)}" for share, total in zip(shares, totals, strict=True)]
        axes.bar_label(drawn, figures, padding=5)
        axes.set(xlim=(0, 1.45 * max(shares)), ylim=(len(bars) - 0.5, -0.5), xticks=[])
        axes.spines["bottom"].set_visible(False)
        axes.tick_params(length=0, pad=6)
        return drawing.inline_svg(axes)


def against_peer(dots: Sequence[Dot]) -> str:
    with drawing.new_axes("peer", _HEIGHT) as axes:
        drawing.log_axes(axes, [dot.x for dot in dots], [0.8, 1.25, *(dot.y for dot in dots)])
        axes.axhline(1, color=GREY, linewidth=1.4)
        axes.axhspan(axes.get_ylim()[0], 1, color=GREY, alpha=0.08, linewidth=0)
        axes.text(0.015, 0.98, "faster than the peer", transform=axes.transAxes, va="top", style="italic")
        axes.text(0.015, 0.02, "slower", transform=axes.transAxes, va="bottom", style="italic")
        axes.set(xlabel="ms for one call", ylabel="speed against the peer")
        drawing.draw_dots(axes, dots)
        return drawing.inline_svg(axes)


def roofline(name: str, dots: Sequence[Dot], roofs: Roofs) -> str:
    slope = roofs.copy_gb_per_s / 1e3 if roofs.copy_gb_per_s and fits_log_axis(roofs.copy_gb_per_s) else None
    peaks = {loop: peak for loop, peak in roofs.peaks.items() if fits_log_axis(peak)}
    xs, ys = [dot.x for dot in dots], [*(dot.y for dot in dots), *peaks.values()]
    if slope:  # every corner is in view, and enough of the slope to carry its label
        corners = [peak / slope for peak in peaks.values()]
        xs += [*corners, *(corner * 3 for corner in corners), max(corners, default=max(xs)) / 10]
        ys += [slope * min(xs), max(peaks.values(), default=slope * max(xs))]
    ys.append(max(ys) * (max(ys) / min(ys)) ** (_LINE * min(len(peaks), 2)))  # room for the labels
    with drawing.new_axes(name, _HEIGHT) as axes:
        drawing.log_axes(axes, xs, ys)
        if slope:
            _draw_slope(axes, slope, max(peaks.values(), default=math.inf))
        _draw_peaks(axes, slope, peaks)
        axes.set(xlabel="arithmetic intensity (flops per byte)", ylabel="TFLOP/s")
        drawing.draw_dots(axes, dots)
        return drawing.inline_svg(axes)


def _draw_slope(axes: Axes, slope: float, highest_peak: float) -> None:
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    start, end = max(left, bottom / slope), min(right, highest_peak / slope)
    axes.plot([start, end], [slope * start, slope * end], color=GREY, linewidth=1.6)
    middle = math.sqrt(start * end)
    angle = math.degrees(math.atan(drawing.ASPECT * math.log(right / left) / math.log(top / bottom)))
    axes.annotate(
        f"copy, {three_digits(slope * 1e3)} GB/s",
        (middle, slope * middle),
        (-4, 6),
        textcoords="offset points",
        ha="center",
        rotation=angle,
        rotation_mode="anchor",
        fontsize=9,
    )


def _draw_peaks(axes: Axes, slope: float | None, peaks: dict[str, float]) -> None:
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    free_from = 0.0
    for loop, peak in sorted(peaks.items(), key=lambda item: item[1]):
        axes.plot([peak / slope if slope else left, right], [peak, peak], color=GREY, linewidth=1.6)
        place = max(peak, free_from)  # fp16 and bf16 have nearly one peak, and need two labels
        free_from = place * (top / bottom) ** _LINE
        text = f"{drawing.label(loop)}, {three_digits(peak)} TFLOP/s"
        axes.annotate(text, (right, min(place, top)), (0, 5), textcoords="offset points", ha="right", fontsize=9)
