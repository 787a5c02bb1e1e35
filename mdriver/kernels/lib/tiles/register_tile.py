"""The tiles of register_tile.h, and what a launch of them costs."""

from typing import NamedTuple

from mdriver.base.integers import ceil_div
from mdriver.runtime.device import DeviceInfo

_LAST_BLOCK = 36  # threads' worth of a compute unit that idle while its last block runs
_WAIT = 130_000  # instructions that a compute unit could run while one panel arrives from memory


class Tile(NamedTuple):
    rows: int
    columns: int
    own_rows: int
    own_columns: int
    step: int
    resident: int  # blocks in a compute unit
    cost: float  # instructions for each multiplication in a long sum, fitted to a Hopper GPU

    @property
    def threads(self) -> int:
        return self.rows // self.own_rows * (self.columns // self.own_columns)

    @property
    def name(self) -> str:
        return f"{self.rows}x{self.columns}"

    @property
    def constants(self) -> dict[str, int]:
        sizes = {"TILE_ROWS": self.rows, "TILE_COLUMNS": self.columns, "STEP": self.step}
        return {**sizes, "OWN_ROWS": self.own_rows, "OWN_COLUMNS": self.own_columns, "RESIDENT": self.resident}

    def instructions(self, blocks: int, terms: float, device: DeviceInfo, setup: float = 0) -> float:
        """The instructions that the device could run until its busiest compute unit is done. `setup` is for each
        block."""
        each, products = ceil_div(blocks, device.compute_units), self.rows * self.columns * terms
        busy = each * (products * self.cost + setup) + products * _LAST_BLOCK / self.threads
        waiting = 0 if device.backend == "cpu" else ceil_div(each, self.resident) * terms / self.step * _WAIT
        return device.compute_units * max(busy, waiting)
