"""Which style suits which class of shape. The figures come from sweeps on an H100."""

from collections.abc import Iterator
from dataclasses import replace

from mdriver.kernels.lib.rows.tiling import WIDEST, Style
from mdriver.ops.softmax import Softmax
from mdriver.runtime.device import DeviceInfo

_KIB = 1024
_OCCUPANCIES = {32: 2048, 64: 1536, 128: 1024, 256: 512}  # by the bytes that a thread holds


def inputs_of(problem: Softmax) -> int:
    return len(problem.tensors) - 1


def styles(problem: Softmax, device: DeviceInfo) -> Iterator[Style]:
    """The default, and then the same with other sizes for a thread and a block."""
    default = _strided(problem) if problem.rows.stride > 1 else _adjacent(problem, device)
    yield default
    for thread_bytes, occupancy in _OCCUPANCIES.items():
        elements = thread_bytes // _cell_bytes(problem)
        for most_threads in (256, 512):
            yield replace(default, elements=elements, occupancy=occupancy, most_threads=most_threads)


def _cell_bytes(problem: Softmax) -> int:
    return problem.dtype.size * inputs_of(problem)


def _adjacent(problem: Softmax, device: DeviceInfo) -> Style:
    """A thread holds little while a block can hold the row. Then it holds much, as each block of a team costs an
    exchange."""
    length, cell = problem.rows.length, _cell_bytes(problem)

    def holding(thread_bytes: int, occupancy: int, most_threads: int = 512) -> Style:
        count = thread_bytes // cell
        return Style(elements=count, occupancy=occupancy, ahead=count, most_threads=most_threads, peel=length > 256)

    row_bytes = length * cell
    if row_bytes <= 16:
        return holding(thread_bytes=16, occupancy=2048)
    if row_bytes <= (64 if problem.backward else 16 * _KIB):
        return holding(thread_bytes=32, occupancy=2048)
    if row_bytes <= 32 * _KIB:
        return holding(thread_bytes=64, occupancy=1536)
    if row_bytes <= 64 * _KIB:
        return holding(thread_bytes=128, occupancy=1024)
    if row_bytes > 64 * _KIB * device.largest_team:
        return holding(thread_bytes=256, occupancy=512)
    if cell == 2 and row_bytes <= 32 * _KIB * device.largest_team:  # 256 bytes would be 128 floats, which spill
        return holding(thread_bytes=128, occupancy=1024, most_threads=256)
    if cell == 4 and not problem.backward and row_bytes > 2048 * _KIB:
        return holding(thread_bytes=384, occupancy=512, most_threads=256)
    return holding(thread_bytes=256, occupancy=768 if cell >= 4 else 512, most_threads=256)


def _strided(problem: Softmax) -> Style:
    cell, widest = _cell_bytes(problem), WIDEST // problem.dtype.size

    def holding(thread_bytes: int, occupancy: int, across: int = 1, coalesced_bytes: int = 128) -> Style:
        return Style(
            elements=thread_bytes // cell,
            occupancy=occupancy,
            ahead=64 // cell,
            threads=256,
            coalesced_bytes=coalesced_bytes,
            across=across,
        )

    if problem.rows.stride % 2 and problem.backward:
        return holding(thread_bytes=128, occupancy=768, coalesced_bytes=32)
    if problem.rows.stride % 2:
        return holding(thread_bytes=64, occupancy=1024)
    if problem.backward:
        return holding(thread_bytes=256, occupancy=512, across=widest)
    if problem.rows.length <= 512:
        return holding(thread_bytes=128, occupancy=768, across=widest // 2)
    return holding(thread_bytes=256, occupancy=512, across=widest, coalesced_bytes=64 if cell == 2 else 128)
