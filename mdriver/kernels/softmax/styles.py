"""Which style suits which class of shape."""

from collections.abc import Iterator

from mdriver.kernels.rows.tiling import Style
from mdriver.ops.softmax import Softmax
from mdriver.runtime.device import DeviceInfo


def inputs_of(problem: Softmax) -> int:
    return len(problem.tensors) - 1


def styles(problem: Softmax, device: DeviceInfo) -> Iterator[Style]:
    size = problem.dtype.size * inputs_of(problem)
    if problem.rows.stride > 1:
        yield Style(128 // size, 768, ahead=64 // size, threads=256, line=64, across=4)
    else:
        yield Style(128 // size, 1024, ahead=64 // size, most_threads=256, loosens=problem.rows.length > 64)
