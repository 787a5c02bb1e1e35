"""A sweep's time and rate against one of its axes, with a line for each solver."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from mdriver.harness.record import Record
from mdriver.report import drawing
from mdriver.results.ranking import is_arithmetic
from mdriver.results.sweeps import Series, Sweeps, number_in

_HEIGHT = 3.3  # inches
_MOST_TICKS = 10
_LOGARITHMIC_FROM = 8  # the ratio of the ends of an axis
_SOLVER_COLOURS = ("#2f7fd6", "#ee8a1f", "#17a287", "#9467d6", "#d873b0", "#a68a3c", "#56b9e0", "#c4262e")
_STYLES = (("-", "o"), ("--", "s"), (":", "^"), ("-.", "D"))  # for the settings of the other axes


class Panel(NamedTuple):
    series: Series
    axis: str
    by_setting: dict[str, list[Record]]  # of the other axes


def panels(sweeps: Sweeps) -> Iterator[Panel]:
    """The costliest first. Each is against its series' longest axis, and numbers go before words."""
    for series in (series for series in sweeps.series if series.axes):
        axis = max(series.axes, key=lambda axis: (sweeps.is_numeric(axis), len(sweeps.axes[axis])))
        by_setting = defaultdict(list)
        for record in (cost.record for rivals in series.points for cost in rivals):
            if record.status.ok and drawing.fits_log_axis(record.time_ms):
                others = (f"{name}={value}" for name, value in record.point.items() if name != axis)
                by_setting[" ".join(others)].append(record)
        settings = list(by_setting.items())
        for start in range(0, len(settings), len(_STYLES)):
            yield Panel(series, axis, dict(settings[start : start + len(_STYLES)]))


def time_and_rate(name: str, panel: Panel, sweeps: Sweeps) -> list[str]:
    records = [record for some in panel.by_setting.values() for record in some]
    figures: dict[str, Callable[[Record], float | None]] = {"ms": lambda record: record.time_ms}
    if any(map(is_arithmetic, records)):
        figures["TFLOP/s"] = lambda record: record.tflop_per_s
    elif any(record.gb_per_s for record in records):
        figures["GB/s"] = lambda record: record.gb_per_s
    present = {record.point[panel.axis] for record in records}
    values = [value for value in sweeps.axes[panel.axis] if value in present]
    return [_plot(f"{name} {unit}", panel, values, unit, figure) for unit, figure in figures.items()]


def _plot(name: str, panel: Panel, values: Sequence[str], unit: str, figure: Callable[[Record], float | None]) -> str:
    records = [record for some in panel.by_setting.values() for record in some]
    solvers = sorted({(record.kernels or "", record.solver or ""): record for record in records}.items())
    keys = []
    heights: list[float] = []
    with drawing.new_axes(name, _HEIGHT) as axes:
        places = _along_x(axes, values)
        for number, (solver, example) in enumerate(solvers):
            colour = _SOLVER_COLOURS[number % len(_SOLVER_COLOURS)]
            label = drawing.label(example.solver_among(rival for _, rival in solvers) or "solver")
            keys.append(Line2D([], [], color=colour, label=label))
            for (line, marker), some in zip(_STYLES, panel.by_setting.values(), strict=False):
                its = (record for record in some if (record.kernels or "", record.solver or "") == solver)
                found = {one.point[panel.axis]: y for one in its if drawing.fits_log_axis(y := figure(one))}
                heights += filter(None, found.values())
                # It has a gap where the solver did not run.
                ys = [found.get(value) or float("nan") for value in values]
                look: dict[str, Any] = {"linestyle": line, "marker": marker, "markersize": 5 if len(ys) < 40 else 2}
                axes.plot(places, ys, color=colour, clip_on=False, **look)
        for (line, marker), setting in zip(_STYLES, filter(None, panel.by_setting), strict=False):
            keys.append(Line2D([], [], color=drawing.GREY, ls=line, marker=marker, label=drawing.label(setting)))
        _along_y(axes, heights, logarithmic=unit == "ms")
        axes.set(xlabel=drawing.label(panel.axis), ylabel=unit)
        axes.grid()
        axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(1.01, 1), fontsize=9, borderaxespad=0)
        return drawing.inline_svg(axes)


def _along_x(axes: Axes, values: Sequence[str]) -> list[float]:
    """Where each value lies. Words stand side by side, and so do numbers that no axis could hold."""
    numbers = [number for value in values if (number := number_in(value)) is not None and abs(number) < 1e15]
    places = numbers if len(numbers) == len(values) else [float(place) for place in range(len(values))]
    is_even = len(places) < 3 or places[-1] - places[-2] < 2 * (places[1] - places[0])
    if drawing.fits_log_axis(places[0]) and places[-1] >= _LOGARITHMIC_FROM * places[0] and not is_even:
        axes.set_xscale("log")
        axes.minorticks_off()
    every = -(-len(values) // _MOST_TICKS)
    axes.set_xticks(places[::every], [drawing.label(value) for value in values[::every]])
    axes.margins(x=0.05 if places is numbers else 0.4 / len(places))
    return places


def _along_y(axes: Axes, heights: Sequence[float], logarithmic: bool) -> None:
    low, high = min(heights, default=1), max(heights, default=1)
    if logarithmic and high > _LOGARITHMIC_FROM * low:
        drawing.log_y_axis(axes, heights)
    else:
        axes.set_ylim(0, 1.1 * high)
