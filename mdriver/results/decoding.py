"""Turns the JSON of one record into a `Record` that is cheap enough to hold by the hundred thousand."""

import dataclasses
import functools
import math
import statistics
import sys
from array import array
from collections.abc import Collection
from typing import Any, cast

import msgspec

from mdriver.base.status import Status
from mdriver.harness.record import FORMAT, Origin, Record

NO_RECORD = "this is no record; result files are what --json writes, with a record on each line"
_UNUSED = ("checks", "further_checks", "solutions", "variant", "host")  # the bulk of a record, and no reader needs them
_FIELDS = [field for field in dataclasses.fields(Record) if field.name not in _UNUSED]
# These are decoded once for each distinct text.
_REPEATED = ("environment", "versions", "probes", "timing", "peer_timing", "tags", "clocks")
_STORED_STATUSES = [status for status in Status if status is not Status.INCOMPLETE]
_LARGEST_FIGURE = 2.0**200


class BadRecord(Exception):
    """Its text lacks only the place."""


class _StoredRecord(Record):
    """Its lists and dicts are shared with other records, so they must not change."""

    # Slots take a third of the memory, and a frozen class takes ten times as long to fill.
    __slots__ = (*(field.name for field in _FIELDS), *_UNUSED)
    __init__ = vars(dataclasses.make_dataclass("Unfrozen", __slots__))["__init__"]
    __setattr__, __delattr__ = object.__setattr__, object.__delattr__

    @property
    def hardware(self) -> str | None:
        return _hardware(self.backend, self.device, self.arch, self.compute_units)


@functools.lru_cache
def _hardware(*origin: Any) -> str | None:
    return Origin(*origin).hardware


def _struct(raw: Collection[str]) -> Any:
    """A record's fields as JSON has them. Any may be null or absent."""
    types = {field.name: msgspec.Raw if field.name in raw else cast(Any, field.type) | None for field in _FIELDS}
    fields: list[Any] = [("format", int), *((name, kind, None) for name, kind in types.items())]
    return msgspec.defstruct("Fields", fields, rename={"pass_name": "pass"}, gc=False)


_Fields, _decode = _struct(()), msgspec.json.Decoder(_struct(_REPEATED)).decode
_BLANK = Record("")
_DEFAULTS = [getattr(_BLANK, name) for name in _StoredRecord.__slots__]


class Decoder:
    """Keeps one copy of what the records of a file have in common."""

    def __init__(self) -> None:
        self._repeated = [
            (field.name, functools.cache(msgspec.json.Decoder(cast(Any, field.type) | None).decode))
            for field in _FIELDS
            if field.name in _REPEATED
        ]

    def from_line(self, line: bytes) -> Record | None:
        """The quick way, for a line as mdriver writes it. None leaves the line to `from_json`, which says why."""
        try:
            fields = _decode(line)
            for name, decode in self._repeated:
                if raw := getattr(fields, name):
                    setattr(fields, name, decode(bytes(raw)))
        except (msgspec.MsgspecError, ValueError, RecursionError):
            return None
        usual = fields.format == FORMAT and fields.status in _STORED_STATUSES and fields.command is not None
        return _record(fields) if usual else None

    def from_json(self, fields: Any) -> Record:
        if not isinstance(fields, dict) or "format" not in fields or "status" not in fields:
            raise BadRecord(NO_RECORD)
        if type(fields["format"]) is not int:
            raise BadRecord(f"this is no record: its `format` is {fields['format']!r:.80}, and not an integer")
        if fields["format"] > FORMAT:
            raise BadRecord(f"format {fields['format']} is from a newer mdriver; this one reads {FORMAT}")
        if fields["status"] not in _STORED_STATUSES:
            raise BadRecord(f"this record is damaged: {fields['status']!r:.80} is no status")
        if fields.get("command") is None:
            raise BadRecord("this record is damaged: it has no `command`")
        try:
            return _record(msgspec.convert(fields, _Fields))
        except (msgspec.ValidationError, UnicodeError) as error:
            raise BadRecord(f"this record is damaged: {error!s:.200}") from error


def _record(fields: Any) -> Record:
    samples = fields.samples_ms or ()
    counts = fields.calls, fields.bytes, fields.flops, fields.copy_gb_per_s, fields.peak_tflop_per_s
    figures = [*filter(None, (fields.time_ms, fields.peer_ms, fields.floor_ms, fields.library_ms, *counts)), *samples]
    if figures and not (min(figures) >= 0 and max(figures) < _LARGEST_FIGURE and math.isfinite(sum(figures))):
        raise BadRecord("this record is damaged: a time or a count is negative or not finite")
    if samples:
        fields.samples_ms = array("d", samples)  # a quarter of a list's size
        if fields.time_ms is None:
            fields.time_ms = statistics.median(samples)
    values = _DEFAULTS.copy()
    for at, value in enumerate(msgspec.structs.astuple(fields)[1:]):
        if value:
            values[at] = sys.intern(value) if type(value) is str else value
        elif value is not None and value != values[at]:
            values[at] = value
    record: Record = _StoredRecord(*values)
    return record
