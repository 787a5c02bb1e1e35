"""One page that needs no other file and no network."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from mdriver import __version__
from mdriver.harness.record import Record
from mdriver.report import plots
from mdriver.report.columns import Column, Value, for_readers
from mdriver.report.contents import Report, distinct
from mdriver.report.drawing import Dot, colour_of, fits_log_axis
from mdriver.report.roofs import measured_roofs
from mdriver.report.text import counted, duration, printable
from mdriver.results import diagnoses
from mdriver.results.ranking import Cost

_COSTLIEST = 6
_MOST_ROOFLINES = 8


class _Roofline(NamedTuple):
    hardware: str | None
    svg: str
    has_roofs: bool


def render(report: Report) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(duration=duration, counted=counted, colour=colour_of)
    script = _asset("page.js")
    peer_dots = list(_dots(report, lambda record: (record.time_ms, record.speed_against_peer)))
    columns = for_readers(report)
    page = environment.from_string(_asset("page.html")).stream(
        report=report,
        diagnoses=diagnoses,
        columns=columns,
        rows=((row, _cells(row, columns)) for row in report.rows),
        version=__version__,
        methods=distinct(record.timing for record in report.records),
        versions=distinct(_versions(record) for record in report.records),
        time_plot=plots.time_by_kind(report) if report.total_ms else None,
        costliest=[(number, row) for number, row in enumerate(report.rows, start=1) if row.share][:_COSTLIEST],
        rooflines=_rooflines(report),
        peer_plot=plots.against_peer(peer_dots) if peer_dots else None,
        peers=distinct(dot.row.record.peer for dot in peer_dots),
        faster=sum(dot.y > 1 for dot in peer_dots),
        compared=len(peer_dots),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    page.enable_buffering(1000)  # or its millions of pieces would all be held at once
    return "".join([*map(printable, page), "\n"])


def _cells(row: Cost, columns: Sequence[Column]) -> list[tuple[str, str, Value]]:
    """The column's name, the text, and any number behind it. A call from the template costs ten times as much."""
    values = [(column, column.value(row)) for column in columns]
    return [(column.name, column.text_of(value), value if column.number_format else None) for column, value in values]


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _versions(record: Record) -> str:
    return ", ".join(f"mdriver {version}" if of == "mdriver" else version for of, version in record.versions.items())


def _dots(report: Report, place: Callable[[Record], tuple[float | None, float | None]]) -> Iterator[Dot]:
    for number, row in enumerate(report.rows, start=1):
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
