"""Reads result files of every released format."""

import json
import math
import statistics
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from mdriver.base.errors import UsageError
from mdriver.base.status import Status
from mdriver.base.text_file import name_of, read_lines
from mdriver.harness.record import FORMAT, Record

_UNUSED = ("checks", "further_checks", "solutions")  # the bulk of a record, and no reader needs them
_STORED_STATUSES = [status for status in Status if status is not Status.INCOMPLETE]


class Stored(NamedTuple):
    records: list[Record]
    torn: str | None  # the place of a last line whose writing was cut short

    @property
    def notes(self) -> list[str]:
        return [f"{self.torn}: note: the last record is incomplete, and is left out"] if self.torn else []


def read_results(path: Path) -> Stored:
    return parse_results(read_lines(path), name_of(path))


def parse_results(lines: Iterable[str], name: str) -> Stored:
    records: list[Record] = []
    torn = None
    for number, line in enumerate(lines, start=1):
        if not (text := line.removeprefix("\N{BYTE ORDER MARK}").strip()):  # files that were joined have several
            continue
        if torn:
            raise UsageError(f"{torn}: this record is damaged")
        place = f"{name}:{number}"
        try:
            records.append(_record(json.loads(text), place))
        except (ValueError, RecursionError) as error:
            if not '{"format"'.startswith(text.rstrip("\0")[:9]):
                raise _foreign(place) from error
            torn = place
    return Stored(records, torn)


def _foreign(place: str) -> UsageError:
    return UsageError(f"{place}: this is no record; result files are what --json writes, with a record on each line")


def _record(fields: Any, place: str) -> Record:
    if not isinstance(fields, dict) or type(fields.get("format")) is not int or "status" not in fields:
        raise _foreign(place)
    if fields["format"] > FORMAT:
        raise UsageError(f"{place}: format {fields['format']} is from a newer mdriver; this one reads {FORMAT}")
    if fields["status"] not in _STORED_STATUSES:
        raise UsageError(f"{place}: this record is damaged: {fields['status']!r} is no status")
    known = {name: value for name, value in fields.items() if value is not None and name not in _UNUSED}
    try:
        record = msgspec.convert({**known, "pass_name": known.get("pass")}, Record)
    except msgspec.ValidationError as error:
        raise UsageError(f"{place}: this record is damaged: {error}") from error
    counts = record.calls, record.bytes, record.flops, record.copy_gb_per_s, record.peak_tflop_per_s
    figures = record.time_ms, record.peer_ms, record.floor_ms, *record.samples_ms, *counts
    if not all(0 <= figure < math.ldexp(1, 200) for figure in figures if figure is not None):
        raise UsageError(f"{place}: this record is damaged: a time or a count is negative or not finite")
    if record.time_ms is None and record.samples_ms:
        return replace(record, time_ms=statistics.median(record.samples_ms))
    return record
