"""The records of a sweep, in series, and what each setting costs in all."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from mdriver.core.environment import with_variables
from mdriver.harness.record import Record
from mdriver.results.ranking import Cost, by_cost


class Series(NamedTuple):
    """One pass of one line, at each of its points."""

    command: str  # without what varies
    pass_name: str | None
    points: list[list[Cost]]  # each has its rival solvers, the best first

    @property
    def axes(self) -> list[str]:
        return list(self.points[0][0].record.point)


class Total(NamedTuple):
    setting: Mapping[str, str]
    ms: float
    ratio: float  # to the least


def rest_of(record: Record) -> str:
    return with_variables(record.environment, record.sweep.command) if record.sweep else record.label


def number_in(value: str) -> float | None:
    try:
        number = float(value)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


class Sweeps:
    """False if no axis varies. A line that an axis has no bearing on counts in each of its settings."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._records = records
        seen: dict[str, dict[str, None]] = defaultdict(dict)
        for axis, value in (setting for record in records for setting in record.point.items()):
            seen[axis][value] = None
        self.axes = {axis: _in_order(values) for axis, values in seen.items()}
        self._places = {axis: {value: at for at, value in enumerate(values)} for axis, values in self.axes.items()}

    def __bool__(self) -> bool:
        return bool(self.axes)

    def is_numeric(self, axis: str) -> bool:
        return None not in map(number_in, self.axes[axis])

    def place(self, point: Mapping[str, str]) -> list[int]:
        return [places.get(point.get(axis, ""), -1) for axis, places in self._places.items()]

    @cached_property
    def series(self) -> list[Series]:
        """The costliest first, and without the points that were skipped. A share of all settings would mean nothing."""
        found = defaultdict(list)
        for rivals in by_cost(record for record in self._records if not record.is_skipped):
            record = rivals[0].record
            costs = [cost._replace(share=None) for cost in rivals]
            found[rest_of(record), record.pass_name, record.hardware].append(costs)
        return [
            Series(command, pass_name, sorted(points, key=lambda costs: self.place(costs[0].record.point)))
            for (command, pass_name, _), points in found.items()
        ]

    @cached_property
    def only_command(self) -> str | None:
        commands = {series.command for series in self.series}
        return commands.pop() if len(commands) == 1 else None

    @cached_property
    def _settings(self) -> list[Mapping[str, str]]:
        points = (costs[0].record.point for series in self.series for costs in series.points)
        whole = {tuple(self.place(point)): point for point in points if len(point) == len(self.axes)}
        return [whole[place] for place in sorted(whole)]

    @cached_property
    def _complete(self) -> list[list[float]]:
        """Of each series that has a sound result in every setting, its total in each."""
        found = []
        for series in self.series:
            totals, axes = {tuple(best.record.point.items()): best.total_ms for best, *_ in series.points}, series.axes
            each = [totals.get(tuple((axis, setting[axis]) for axis in axes)) for setting in self._settings]
            sweep = series.points[0][0].record.sweep  # another run's records may share the files
            if sweep and self.axes.keys() <= {*axes, *sweep.unaffected_by} and None not in each:
                found.append([total or 0.0 for total in each])
        return found

    @cached_property
    def totals(self) -> list[Total]:
        """Empty for a lone pass, whose rows say the same."""
        sums = [math.fsum(column) for column in zip(*self._complete, strict=True)]
        if len(self.series) < 2 or len(sums) < 2 or not min(sums):
            return []
        return [Total(setting, ms, ms / min(sums)) for setting, ms in zip(self._settings, sums, strict=True)]

    @property
    def scope(self) -> str:
        """What the totals cover, or why there are none."""
        passes, counted = sum(bool(series.pass_name) for series in self.series), len(self._complete)
        if not self.totals:
            lacking = passes > 1 and not counted and any(len(series.points) > 1 for series in self.series)
            return "There are no totals, as no pass has a sound result in every setting." * lacking
        others = f" Left out: {passes - counted} without a sound result in every setting." * (passes > counted)
        return f"Each total is over the same {counted} of {passes} passes, and counts their calls.{others}"


def _in_order(values: Iterable[str]) -> list[str]:
    """Numbers ascend, and words stay as they came."""
    numbers = {value: number_in(value) for value in values}
    return list(numbers) if None in numbers.values() else sorted(numbers, key=float)
