"""For other ops, whose kernels leave partial sums in fp32: reduce adds them up."""

import math
from collections.abc import Callable

from mdriver.base.integers import ceil_div
from mdriver.core.plan import Plan
from mdriver.core.tensor import FP32, DType, Tensor
from mdriver.kernels.lib.elementwise import solver as elementwise
from mdriver.kernels.lib.workspace import Workspace
from mdriver.kernels.reduce import launches_of, steps_of
from mdriver.kernels.reduce.tiling import Style
from mdriver.ops.lib.reduction import Operation, Reduction
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, Launch, most_blocks

_CROWD, _MOST_ROUNDS = 16384, 16  # threads for each compute unit, and tiles for each block
_STYLE = Style(narrowest=2, occupancy=512)  # there is little data, so latency decides


def blocks_for_sum(
    style: elementwise.Style, dtype: DType, count: int, sums: int, device: DeviceInfo
) -> tuple[int, int]:
    """For each of so many sums of `count` terms on the elementwise skeleton: its blocks, and their chain."""
    tiles = ceil_div(count, style.threads * style.elements(dtype))
    rounds = min(_MOST_ROUNDS, ceil_div(tiles * sums * style.threads, _CROWD * device.compute_units))
    blocks = min(ceil_div(tiles, rounds), max(1, most_blocks(style.threads) // sums))
    return blocks, ceil_div(tiles, blocks) + style.elements(dtype) + style.threads.bit_length()


def summing(
    launch: Callable[[Argument], Launch], total: Tensor, chain: int, device: DeviceInfo, outer: int = 1, inner: int = 1
) -> Plan:
    """`launch` is given the partial sums, which lie as [outer][total.count][inner]. `chain` is its own."""
    shape, workspace = (outer, total.count, inner), Workspace()
    partials = workspace.pointer(math.prod(shape) * FP32.size)
    steps = steps_of(Reduction(total.dtype, "fwd", shape, (0, 2), Operation.SUM), _STYLE, device, reads_x=False)
    launches = [launch(partials), *launches_of(steps, partials, [total.name, None], workspace)]
    return Plan(launches, workspace.size, chain + sum(step.chain for step in steps))
