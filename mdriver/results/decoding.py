"""Turns the JSON of one record into a `Record` that is cheap enough to hold by the hundred thousand."""

import dataclasses
import functools
import math
import statistics
import sys
from array import array
from collections.abc import Callable
from typing import Any, cast

import msgspec

from mdriver.base.status import Status
from mdriver.harness.record import FORMAT, Origin, Record

NO_RECORD = "this is no record; result files are what --json writes, with a record on each line"
_UNUSED = ("checks", "further_checks", "solutions", "variant", "host")  # the bulk of a record, and no reader needs them
_FIELDS = [field for field in dataclasses.fields(Record) if field.name not in _UNUSED]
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


_Fields: Any = msgspec.defstruct(
    "_Fields",
    [("format", int), *((field.name, cast(Any, field.type) | None, None) for field in _FIELDS)],
    rename={"pass_name": "pass"},
    gc=False,
)
_decode = msgspec.json.Decoder(_Fields).decode


class Decoder:
    """Keeps one copy of what the records of a file have in common."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, bytes], Any] = {}
        blank = Record("")
        self._readers = [(getattr(blank, field.name), self._keeper(field, blank)) for field in _FIELDS]
        self._unused = [getattr(blank, name) for name in _UNUSED]

    def from_line(self, line: bytes) -> Record | None:
        """The quick way, for a line as mdriver writes it. None leaves the line to `from_json`, which says why."""
        try:
            fields = _decode(line)
        except (msgspec.MsgspecError, ValueError, RecursionError):
            return None
        usual = fields.format == FORMAT and fields.status in _STORED_STATUSES and fields.command is not None
        return self._record(fields) if usual else None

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
            return self._record(msgspec.convert(fields, _Fields))
        except (msgspec.ValidationError, UnicodeError) as error:
            raise BadRecord(f"this record is damaged: {error!s:.200}") from error

    def _record(self, fields: Any) -> Record:
        samples = fields.samples_ms or ()
        counts = fields.calls, fields.bytes, fields.flops, fields.copy_gb_per_s, fields.peak_tflop_per_s
        figures = [*filter(None, (fields.time_ms, fields.peer_ms, fields.floor_ms, *counts)), *samples]
        if figures and not (min(figures) >= 0 and max(figures) < _LARGEST_FIGURE and math.isfinite(sum(figures))):
            raise BadRecord("this record is damaged: a time or a count is negative or not finite")
        if fields.time_ms is None and samples:
            fields.time_ms = statistics.median(samples)
        values = zip(msgspec.structs.astuple(fields)[1:], self._readers, strict=True)
        kept: list[Any] = [
            (keep(value) if keep else value) if value else (default if value in (None, default) else value)
            for value, (default, keep) in values
        ]
        record: Record = _StoredRecord(*kept, *self._unused)
        return record

    def _keeper(self, field: "dataclasses.Field[Any]", blank: Record) -> Callable[[Any], Any] | None:
        default = getattr(blank, field.name)
        if field.name == "samples_ms":
            return functools.partial(array, "d")  # a quarter of a list's size
        if field.type in (str, str | None):
            return sys.intern
        if isinstance(default, list | dict) or field.name.endswith("timing"):
            return functools.partial(self._shared, field.name)
        return None

    def _shared(self, name: str, value: Any) -> Any:
        try:
            return self._seen.setdefault((name, msgspec.msgpack.encode(value)), value)
        except UnicodeError:  # as from a file's name that is not UTF-8
            return value
