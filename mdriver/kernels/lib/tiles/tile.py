"""A tile on the matrix units, the block that computes it, and the rates from which its time is estimated."""

from collections.abc import Mapping
from typing import NamedTuple

CHUNK_BYTES, ROW_BYTES = 16, 128


class Tile(NamedTuple):
    rows: int
    columns: int
    waves_down: int
    waves_across: int = 1
    resident: int = 1  # blocks in a compute unit

    @property
    def name(self) -> str:
        return "{}x{} by {}x{} waves, {} resident".format(*self)


class Block(NamedTuple):
    threads: int
    shared_bytes: int
    constants: Mapping[str, int]


class CostModel(NamedTuple):
    """In nanoseconds of one compute unit. Those for GPUs were fitted to timings on an H100."""

    sum_step: float  # a step of one sum
    line: float  # a step of one line arrives
    step_latency: float
    sum_written: float
    partial_byte: float  # written, and read again
    own_line: float = 0  # what a line costs more unless other blocks ask for it at the same time
    ragged_line: float = 0  # and if it is a window's, and no whole line of the cache
    tile_latency: float = 0


def overlapped(*times: float) -> float:
    """Of things that mostly hide behind each other."""
    return float(sum(time**4 for time in times) ** (1 / 4))
