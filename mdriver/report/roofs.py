"""The roofs of one device, from what --floor measured on it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from mdriver.harness.record import Record

_PEAK = re.compile(r"the flops at (\d{1,9}\.\d+) TFLOP/s from a loop of ([^,]+)")


class Roofs(NamedTuple):
    copy_gb_per_s: float | None  # of the fastest copy, since a small one cannot fill the device
    peaks: dict[str, float]  # TFLOP/s, by what was measured


def measured_roofs(records: Iterable[Record]) -> Roofs:
    copies: list[float] = []
    peaks: dict[str, float] = {}
    for record in records:
        if copy := _copy_gb_per_s(record):
            copies.append(copy)
        told = _PEAK.search(record.floor_source or "")
        if peak := record.peak_tflop_per_s or (float(told[1]) if told else None):
            loop = told[2] if told else record.command.partition(" ")[0]
            peaks[loop] = max(peak, peaks.get(loop, 0))
    return Roofs(max(copies, default=None), peaks)


def _copy_gb_per_s(record: Record) -> float | None:
    """A record without the field tells it only where the copy was the floor."""
    if record.copy_gb_per_s:
        return record.copy_gb_per_s
    if record.bytes and record.floor_ms and (record.floor_source or "").startswith("the runtime's device copy"):
        return record.bytes / 1e6 / record.floor_ms
    return None
