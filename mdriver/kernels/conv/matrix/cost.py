"""How long a tiling takes, roughly: enough to rank it among the others without timing them."""

from typing import NamedTuple

from mdriver.integers import ceil_div
from mdriver.kernels.conv.matrix.tiling import Tiling
from mdriver.runtime.device import DeviceInfo


class Rates(NamedTuple):
    """Nanoseconds of one compute unit."""

    product: float  # for a step of one sum
    line: float  # for a step of a row or a column to arrive
    step: float
    sum: float  # to write one
    job: float


def estimate_ms(tiling: Tiling, rates: Rates, device: DeviceInfo) -> float:
    product, tile = tiling.product, tiling.tile
    sums = tile.rows * tile.columns
    step = max(rates.product * sums, rates.line * (tile.rows + tile.columns), rates.step / tile.resident)
    steps = tiling.part_steps * product.term_slabs / max(1, product.longest_phase)
    busy = ceil_div(tiling.tiles, device.compute_units) * (steps * step + product.phases * (rates.sum * sums + rates.job) / tile.resident)
    moved = sum(tensor.size for tensor in (product.a.tensor, product.b.tensor, product.result))
    per_byte = 1 / (30 * device.compute_units)
    total = 4000 + (busy**3 + (moved * per_byte) ** 3) ** (1 / 3)
    if tiling.parts > 1:
        total += 2000 + 4 * tiling.tiles * sums * product.phases * per_byte
    total += sum(2000 + (p.tensor.size + p.count * p.tensor.dtype.size) * per_byte for p in product.packed)
    return float(total / 1e6)
