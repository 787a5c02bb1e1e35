"""The page of a run: where its time goes, its plots and its table."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from mdriver.harness.record import Record
from mdriver.report import plots, sweep_plots
from mdriver.report.columns import Column, Value, for_readers
from mdriver.report.contents import Report, distinct
from mdriver.report.drawing import Dot, colour_of, fits_log_axis
from mdriver.report.pages import render_page
from mdriver.report.roofs import measured_roofs
from mdriver.results import diagnoses
from mdriver.results.ranking import Cost
from mdriver.results.sweeps import Sweeps

_COSTLIEST = 6
_MOST_ROOFLINES = 8
_MOST_PANELS = 12  # of a sweep


class _Roofline(NamedTuple):
    hardware: str | None
    svg: str
    has_roofs: bool


def render(report: Report) -> str:
    peer_dots = list(_dots(report, lambda record: (record.time_ms, record.speed_against_peer)))
    columns = for_readers(report)
    return render_page(
        "page.html",
        report=report,
        counts=report.counts,
        diagnoses=diagnoses,
        colour_of=colour_of,
        headings=[(column.heading, bool(column.number_format)) for column in columns],
        rows=((row, _cells(row, columns)) for row in report.rows),
        methods=distinct(record.timing for record in report.records),
        versions=distinct(_versions(record) for record in report.records),
        time_plot=plots.time_by_kind(report) if report.total_ms and not report.sweeps else None,
        costliest=[(number, row) for number, row in enumerate(report.rows, start=1) if row.share][:_COSTLIEST],
        rooflines=_rooflines(report),
        peer_plot=plots.against_peer(peer_dots) if peer_dots else None,
        peers=distinct(dot.row.record.peer for dot in peer_dots),
        faster=sum(dot.y > 1 for dot in peer_dots),
        compared=len(peer_dots),
        **_sweep_plots(report.sweeps),
    )


def _sweep_plots(sweeps: Sweeps) -> dict[str, object]:
    panels = list(sweep_plots.panels(sweeps)) if sweeps else []
    shown = enumerate(panels[:_MOST_PANELS])
    drawn = [(panel.series, sweep_plots.time_and_rate(f"sweep {at}", panel, sweeps)) for at, panel in shown]
    return {"sweep_plots": drawn, "sweep_plots_left_out": len(panels) - len(drawn)}


def _cells(row: Cost, columns: Sequence[Column]) -> list[tuple[str, str, Value]]:
    """The column's name, the text, and any number behind it. A call from the template costs ten times as much."""
    values = [(column, column.value(row)) for column in columns]
    return [(column.name, column.text_of(value), value if column.number_format else None) for column, value in values]


def _versions(record: Record) -> str:
    return ", ".join(f"mdriver {version}" if of == "mdriver" else version for of, version in record.versions.items())


def _dots(report: Report, place: Callable[[Record], tuple[float | None, float | None]]) -> Iterator[Dot]:
    """The costliest first."""
    for number, row in sorted(enumerate(report.rows, start=1), key=lambda numbered: -(numbered[1].total_ms or 0)):
        x, y = place(row.record)
        if row.total_ms is not None and x and y and fits_log_axis(x) and fits_log_axis(y):
            yield Dot(x, y, row, f"#row-{number}")


def _rooflines(report: Report) -> list[_Roofline]:
    """One for each device, since roofs are a device's own."""
    by_hardware = defaultdict(list)
    for dot in _dots(report, lambda record: (record.bytes and (record.flops or 0) / record.bytes, record.tflop_per_s)):
        by_hardware[dot.row.record.hardware].append(dot)
    found: list[_Roofline] = []
    for hardware, dots in list(by_hardware.items())[:_MOST_ROOFLINES]:
        roofs = measured_roofs(record for record in report.records if record.hardware == hardware)
        found.append(_Roofline(hardware, plots.roofline(f"roofline {len(found)}", dots, roofs), any(roofs)))
    return found
