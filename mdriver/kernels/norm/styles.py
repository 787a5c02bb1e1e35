"""Which style suits which class of shape. The figures come from sweeps on an H200; see docs/performance.md."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from mdriver.kernels.lib.rows.tiling import WIDEST, Style
from mdriver.ops.lib.norm import Norm
from mdriver.runtime.device import DeviceInfo

_KIB = 1024


def default_style(problem: Norm, device: DeviceInfo) -> Style:
    backward = problem.pass_name == "bwd"
    if problem.rows.stride > 1:
        style = _strided(problem)
    elif problem.rows.length * problem.dtype.size % WIDEST:
        style = _odd_backward(problem) if backward else _odd_forward(problem)
    else:
        style = _backward(problem) if backward else _forward(problem, device)
    return replace(style, persistent=backward)  # a block's column sums cost as much as several tiles


def search_styles(problem: Norm, device: DeviceInfo) -> Iterator[Style]:
    """The default first, then what lies one or two steps from it."""
    default = default_style(problem, device)
    yield default
    for threads, hold_weights in itertools.product((128, 256, 512), (True, False)):
        yield replace(default, threads=threads, most_threads=max(256, threads), hold_weights=hold_weights)
    for elements, occupancy in ((default.elements // 2, min(1536, 2 * default.occupancy)), (2 * default.elements, 256)):
        for tiles in (1, 2):
            yield replace(default, elements=elements, ahead=tiles * elements, occupancy=occupancy)
    yield replace(default, prefetch=not default.prefetch)


def _forward(problem: Norm, device: DeviceInfo) -> Style:
    """A row stays in one block for as long as that can hold it. As rows grow, first the weights leave the registers,
    and then the occupancy drops to one block."""
    size, plenty = problem.dtype.size, problem.rows.count >= device.compute_units
    row_bytes = problem.rows.length * size * problem.inputs

    def holding(thread_bytes: int, occupancy: int, most_threads: int = 512) -> Style:
        elements = thread_bytes // size // problem.inputs
        return Style(elements=elements, occupancy=occupancy, most_threads=most_threads, hold_weights=False)

    if row_bytes <= 32 * _KIB * problem.inputs:
        # A bias gets more registers, except where that would leave one block alone on a unit.
        occupancy = 768 if problem.centred and not problem.groups and row_bytes <= 24 * _KIB * problem.inputs else 1024
        return Style(elements=64 // size, occupancy=occupancy, ahead=64 // size, hold_weights=not problem.groups)
    if row_bytes <= 80 * _KIB and plenty:
        return holding(thread_bytes=128, occupancy=1024)
    if row_bytes <= 160 * _KIB and plenty and size == 4:
        return holding(thread_bytes=256, occupancy=512)
    # Beyond what a team can hold, a row is read twice whatever the style.
    if 32 * _KIB < row_bytes / device.largest_team <= 128 * _KIB:
        most_threads = 256 if row_bytes <= 64 * _KIB * device.largest_team else 512
        return holding(thread_bytes=256, occupancy=512, most_threads=most_threads)
    return holding(thread_bytes=128, occupancy=1024, most_threads=256)


def _backward(problem: Norm) -> Style:
    """Each column costs a register or two for its sums, so a thread has few columns. In 16 bits they are too few bytes
    to keep memory busy, so the next tile is prefetched: into registers if they have room, else into the cache."""
    length, narrow = problem.rows.length, problem.dtype.size < 4
    if length > (12 if problem.centred else 16) * _KIB:
        return Style(
            elements=32, occupancy=512, most_threads=256, hold_weights=narrow and not problem.centred, prefetch=narrow
        )
    if length > 12 * _KIB:
        return Style(elements=32, occupancy=512, hold_weights=False, prefetch=narrow)
    if length > 8 * _KIB:
        return Style(elements=24, occupancy=512, hold_weights=not (narrow and problem.centred), prefetch=narrow)
    if not narrow:
        return Style(elements=16, occupancy=512 if problem.centred else 704, ahead=16, threads=256)
    if length <= 4 * _KIB:
        return Style(elements=16, occupancy=512, ahead=40)
    if problem.centred:
        return Style(elements=16, occupancy=768, hold_weights=False, prefetch=True)
    return Style(elements=16, occupancy=1024, hold_weights=False)


def _odd_forward(problem: Norm) -> Style:
    if problem.rows.length > _KIB:
        return Style(
            elements=32 // problem.inputs, occupancy=512, most_threads=256, hold_weights=problem.rows.length <= 8 * _KIB
        )
    return Style(elements=16, occupancy=768 if problem.centred else 1024, ahead=64 // problem.dtype.size)


def _odd_backward(problem: Norm) -> Style:
    return Style(elements=16, occupancy=512, most_threads=256, ahead=64 // problem.dtype.size)


def _strided(problem: Norm) -> Style:
    """In a team every row of a tile has sums to exchange, so long rows come in narrow tiles."""
    backward = problem.pass_name == "bwd"
    if problem.rows.length > 64 * problem.dtype.size:
        return Style(
            elements=24 if backward else 40, occupancy=512, threads=256, hold_weights=False, coalesced_bytes=32
        )
    if problem.rows.stride < 16:
        return Style(elements=8, occupancy=1024, threads=256)
    return Style(elements=16, occupancy=512 if backward else 1024, threads=256, hold_weights=backward)
