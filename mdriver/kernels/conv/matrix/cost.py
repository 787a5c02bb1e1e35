"""How long a tiling takes, roughly: enough to rank it among the others without timing them."""

from typing import NamedTuple

from mdriver.integers import ceil_div
from mdriver.kernels.conv.matrix.product import Window
from mdriver.kernels.conv.matrix.tiling import Tiling
from mdriver.runtime.device import DeviceInfo

_FIRST_LAUNCH_NS, _FURTHER_LAUNCH_NS = 3000, 1500
_MEMORY_BYTES_PER_NS = 23  # for each compute unit


class Rates(NamedTuple):
    """In nanoseconds of one compute unit."""

    sum_step: float  # a step of one sum
    line: float  # a step of one line arrives
    step_latency: float
    sum_written: float
    part_byte: float  # written, and read again
    own_line: float = 0  # what a line costs more unless other blocks ask for it at the same time
    job_latency: float = 0


def _overlapped(*times: float) -> float:
    """Of things that mostly hide behind each other."""
    return float(sum(time**4 for time in times) ** (1 / 4))


def estimate_ms(tiling: Tiling, rates: Rates, device: DeviceInfo) -> float:
    product, tile = tiling.product, tiling.tile
    jobs = ceil_div(tiling.tiles, device.compute_units)
    at_once, sums = min(jobs, tile.resident), tile.rows * tile.columns
    b_sharers = tiling.row_tiles * (tiling.column_tiles if isinstance(product.b, Window) else 1)
    sides = (tile.rows, tiling.column_tiles), (tile.columns, b_sharers)
    copying = sum(lines * (rates.line + rates.own_line / sharers) for lines, sharers in sides)
    step = _overlapped(rates.sum_step * sums, copying, rates.step_latency / at_once)
    steps = tiling.part_steps * product.term_slabs / max(1, product.longest_phase)
    ending = product.phases * (rates.sum_written * sums + rates.job_latency)
    # Resident blocks cover for each other, but nothing covers for the last.
    busy = jobs * steps * step + ceil_div(jobs, at_once) * ending

    memory_ns = 1 / (_MEMORY_BYTES_PER_NS * device.compute_units)
    # A stride may skip much of an image.
    elements = product.groups * product.term_slabs * product.depth
    operands = (product.a, product.rows), (product.b, product.columns * product.column_slabs)
    read = sum(min(one.tensor.count, lines * elements) * one.tensor.dtype.size for one, lines in operands)
    total = _FIRST_LAUNCH_NS + _overlapped(busy, memory_ns * (read + product.result.size))
    if tiling.parts > 1:
        total += _FURTHER_LAUNCH_NS + rates.part_byte * 4 * tiling.parts * product.result.count / device.compute_units
    for packed in product.packed:
        total += _FURTHER_LAUNCH_NS + memory_ns * (packed.tensor.size + packed.count * packed.tensor.dtype.size)
    return total / 1e6
