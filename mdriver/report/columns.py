"""The columns of the table, which CSV, Markdown and the page share."""

import math
import re
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

from mdriver.base.status import Status
from mdriver.harness.record import Diagnosis
from mdriver.report.contents import Report
from mdriver.results.diagnoses import logged_solvers
from mdriver.results.figures import axis_heading, fixed, some_modules
from mdriver.results.ranking import Cost
from mdriver.results.sweeps import Sweeps

Value = str | float | None
_NOTHING = Diagnosis()
_WHOLE = re.compile(r"-?[0-9]{1,18}")
_RATIOS = ("speed_against_peer", "share_of_floor")


class Column(NamedTuple):
    name: str  # in CSV
    of: Callable[[Cost], Value]
    heading: str  # for readers; empty for a column that only CSV has
    number_format: str  # empty for text

    def value(self, row: Cost) -> Value:
        value = self.of(row)
        return None if isinstance(value, float) and not math.isfinite(value) else value

    def text(self, row: Cost) -> str:
        return self.text_of(self.value(row))

    def text_of(self, value: Value) -> str:
        if value is None:
            return ""
        if isinstance(value, float) and self.number_format.endswith("f"):
            return fixed(value, int(self.number_format[1:-1]), 2 if self.name in _RATIOS else 3)
        return format(value, self.number_format)


def _column(name: str, heading: str = "", number_format: str = "", attribute: str | None = None) -> Column:
    return Column(name, attrgetter(attribute or f"record.{name}"), heading, number_format)


COLUMNS = (
    _column("status", "status"),
    _column("command", "command", attribute="record.label"),
    _column("pass", "pass", attribute="record.pass_name"),
    _column("solver", "solver"),
    _column("kernels", "kernels"),
    _column("device", "device", attribute="record.hardware"),
    _column("calls", "calls", "d"),
    _column("time_ms", "ms", ".4f"),
    _column("total_ms", "total ms", ".3f", attribute="total_ms"),
    _column("share_of_total", "share of total", ".1%", attribute="share"),
    _column("gb_per_s", "GB/s", ".1f"),
    _column("tflop_per_s", "TFLOP/s", ".2f"),
    _column("peer_ms", "peer ms", ".4f"),
    _column("speed_against_peer", "speed vs peer", ".2f"),
    _column("floor_ms", "floor ms", ".4f"),
    _column("share_of_floor", "share of floor", ".2f"),
    *map(_column, ("bytes", "flops", "op", "family", "backend")),
    _column("peer", "peer"),
    *map(_column, ("source", "message", "reproduce")),
    Column("log_solvers", lambda row: logged_solvers(row.record), "solver in log", ""),
    Column("log_warnings", lambda row: "\n".join((row.record.diagnosis or _NOTHING).warnings), "", ""),
    Column("log_fault", lambda row: (row.record.diagnosis or _NOTHING).fault, "", ""),
    _column("library_ms"),
    Column("shrunk", lambda row: row.record.shrunk.command if row.record.shrunk else None, "", ""),
    Column("unchecked", lambda row: " ".join(row.record.unchecked), "unchecked", ""),
    Column("modules", lambda row: " ".join(row.record.modules), "", ""),
    _column("started"),
    Column("tags", lambda row: "\n".join(f"{key}={value}" for key, value in row.record.tags.items()), "", ""),
)
_SOME_MODULES = Column("modules", lambda row: some_modules(row.record.modules), "modules", "")
_TAKEN = {"#", "vs best", *(text for column in COLUMNS for text in (column.name, column.heading))}


def heading_of(axis: str) -> str:
    return axis_heading(axis, _TAKEN)


def axis_columns(sweeps: Sweeps) -> list[Column]:
    """Those of whole numbers hold numbers."""

    def column(axis: str, is_whole: bool) -> Column:
        def of(row: Cost) -> Value:
            value = row.record.point.get(axis)
            return int(value) if value and is_whole else value

        return Column(heading_of(axis), of, heading_of(axis), "d" * is_whole)

    return [column(axis, all(map(_WHOLE.fullmatch, values))) for axis, values in sweeps.axes.items()]


def for_readers(report: Report) -> list[Column]:
    """Without those that are empty, or only repeat the header or another column."""
    repeated = any(record.calls != 1 for record in report.records if record.status is not Status.INCOMPLETE)
    telling = {
        "kernels": len(report.kernels) > 1,
        "device": len(report.by_hardware) > 1,
        "peer": len(report.peers) > 1,
        "calls": repeated,
        "total_ms": repeated,
    }
    return [
        column
        for column in (*COLUMNS[:3], *axis_columns(report.sweeps), *COLUMNS[3:], _SOME_MODULES)
        if column.heading and telling.get(column.name, True) and any(map(column.text, report.rows))
    ]
