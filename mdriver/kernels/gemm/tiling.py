"""A product cut into jobs, and the schedule that tells job.h of it."""

import dataclasses
import math
from collections.abc import Iterator
from ctypes import Structure, c_uint32, c_uint64
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, Protocol, TypeVar

from mdriver.base.integers import ceil_div, round_up
from mdriver.kernels.gemm.product import Product
from mdriver.kernels.lib.divisor import Divisor, divisor
from mdriver.runtime.device import DeviceInfo

_FEWEST_STEPS = 4  # in a part
_CACHE_SHARE = 8  # an operand of so small a part of the cache stays there


class Schedule(Structure):
    _fields_ = (
        *((name, c_uint64) for name in ("rows", "columns", "depth")),
        *((name, c_uint32) for name in ("part_terms", "jobs", "whole_bands")),
        *((name, Divisor) for name in ("tiles", "batches", "band_tiles", "band_height", "last_height")),
    )


class AnyTile(Protocol):
    @property
    def rows(self) -> int: ...

    @property
    def columns(self) -> int: ...

    @property
    def resident(self) -> int: ...

    @property
    def name(self) -> str: ...


T = TypeVar("T", bound=AnyTile)


@dataclass(frozen=True)
class Tiling(Generic[T]):
    product: Product
    tile: T
    step: int  # terms
    stacked: int = 1  # tiles below each other in a job, each for a block of its own
    wanted_parts: int = 1

    @cached_property
    def part_terms(self) -> int:
        return round_up(ceil_div(self.product.depth, self.wanted_parts), self.step)

    @cached_property
    def parts(self) -> int:
        return ceil_div(self.product.depth, self.part_terms)

    @cached_property
    def row_tiles(self) -> int:
        return ceil_div(self.product.rows, self.stacked * self.tile.rows)

    @cached_property
    def column_tiles(self) -> int:
        return ceil_div(self.product.columns, self.tile.columns)

    @cached_property
    def jobs(self) -> int:
        return self.row_tiles * self.column_tiles * self.product.batches * self.parts

    @property
    def blocks(self) -> int:
        return self.jobs * self.stacked

    def splits(self, longest_part: int, device: DeviceInfo) -> Iterator["Tiling[T]"]:
        """Splitting the sums gives a device more jobs when the result is small, or evens out its last round."""
        depth, at_once = self.product.depth, self.tile.resident * device.compute_units
        fewest, most = ceil_div(depth, longest_part), depth // (_FEWEST_STEPS * self.step)
        to_fill = (units // self.blocks for units in (0, device.compute_units, *(n * at_once for n in (1, 2, 3))))
        tilings = (dataclasses.replace(self, wanted_parts=max(fewest, min(most, parts))) for parts in to_fill)
        return iter({tiling.parts: tiling for tiling in tilings}.values())

    def _band_height(self, device: DeviceInfo) -> int:
        product, tile = self.product, self.tile
        if product.columns * self.part_terms * product.dtype.size <= device.cache_bytes // _CACHE_SHARE:
            return 1
        square = math.sqrt(tile.resident * device.compute_units * tile.columns / tile.rows) / self.stacked
        return ceil_div(self.row_tiles, max(1, round(self.row_tiles / square)))

    def schedule(self, device: DeviceInfo) -> Schedule:
        product, height = self.product, self._band_height(device)
        whole_bands, last_height = divmod(self.row_tiles, height)
        counts = self.row_tiles * self.column_tiles, product.batches, height * self.column_tiles, height, last_height
        lengths = product.rows, product.columns, product.depth
        return Schedule(*lengths, self.part_terms, self.jobs, whole_bands, *map(divisor, counts))
