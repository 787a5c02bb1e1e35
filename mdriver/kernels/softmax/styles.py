"""Which style suits which class of shape. The figures come from sweeps on an H100."""

from collections.abc import Iterator
from dataclasses import replace

from mdriver.kernels.rows.tiling import Style
from mdriver.ops.softmax import Softmax
from mdriver.runtime.device import DeviceInfo

_KIB = 1024
_CROWDS = {32: 2048, 64: 1536, 128: 1024, 256: 512}  # by the bytes that a thread holds


def inputs_of(problem: Softmax) -> int:
    return len(problem.tensors) - 1


def styles(problem: Softmax, device: DeviceInfo) -> Iterator[Style]:
    """The default, and then the same with other shares for a thread and a block."""
    default = _strided(problem) if problem.rows.stride > 1 else _adjacent(problem, device)
    yield default
    for share, crowd in _CROWDS.items():
        for most_threads in (256, 512):
            yield replace(default, elements=share // _cell_bytes(problem), crowd=crowd, most_threads=most_threads)


def _cell_bytes(problem: Softmax) -> int:
    return problem.dtype.size * inputs_of(problem)


def _adjacent(problem: Softmax, device: DeviceInfo) -> Style:
    """Small shares while a block can hold the row. Then large ones, as each block of a team costs an exchange."""
    length, cell = problem.rows.length, _cell_bytes(problem)

    def holding(share: int, crowd: int, most_threads: int = 512) -> Style:
        return Style(share // cell, crowd, share // cell, most_threads=most_threads, loosens=length > 256)

    if length * cell <= 16 * _KIB and inputs_of(problem) == 1:
        return holding(32, crowd=2048)
    if length * cell <= 32 * _KIB:
        return holding(64, crowd=1536)
    if length * cell <= 64 * _KIB:
        return holding(128, crowd=1024)
    if length * cell > 64 * _KIB * device.largest_team:
        return holding(256, crowd=512)
    return holding(256, crowd=768 if cell >= 4 else 512, most_threads=256)


def _strided(problem: Softmax) -> Style:
    cell = _cell_bytes(problem)
    if problem.rows.stride % 2 == 0:
        return Style(
            256 // cell, 512, 64 // cell, threads=256, across=16 // problem.dtype.size // (2 - problem.backward)
        )
    if problem.backward:
        return Style(128 // cell, 768, 64 // cell, threads=256, line=32)
    return Style(64 // cell, 1024, 64 // cell, threads=256)
