"""The solver that keeps the windows' sums in registers."""

import math
from collections.abc import Iterator, Sequence
from ctypes import c_uint64
from dataclasses import asdict

from mdriver import kernels
from mdriver.core.plan import Plan, distinct
from mdriver.core.solver import Solver
from mdriver.core.tensor import FP32
from mdriver.kernels.lrn import formula
from mdriver.kernels.lrn.styles import styles
from mdriver.kernels.lrn.tiling import Tiling, tile
from mdriver.ops.lrn import Lrn
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Launch, most_blocks

_LONGEST_WINDOW = 16  # whose sums a strip keeps in registers
_LONGEST_AXIS = 2**30  # for 32-bit numbers of lines and strips


class Sliding(Solver[Lrn]):
    """Reads each tensor once, but for the halos of its strips."""

    name = "sliding"

    def refusal(self, problem: Lrn, device: DeviceInfo) -> str | None:
        if max(problem.lines.window, problem.columns.window) > _LONGEST_WINDOW:
            return f"its registers hold windows of up to {_LONGEST_WINDOW}"
        if max(problem.lines.length, problem.columns.length) > _LONGEST_AXIS or not any(_tilings(problem, device)):
            return "the shape needs too many blocks"
        return None

    def plan(self, problem: Lrn, device: DeviceInfo) -> Plan:
        return _plan(problem, next(_tilings(problem, device)), device)

    def plans(self, problem: Lrn, device: DeviceInfo) -> Sequence[Plan]:
        return distinct(_plan(problem, tiling, device) for tiling in _tilings(problem, device))


def _tilings(problem: Lrn, device: DeviceInfo) -> Iterator[Tiling]:
    for tiling in filter(None, (tile(problem, style, device) for style in styles(problem))):
        fits = tiling.shared_bytes(problem) <= device.shared_bytes
        if fits and tiling.blocks(problem, device.wave) <= most_blocks(tiling.threads):
            yield tiling


def _plan(problem: Lrn, tiling: Tiling, device: DeviceInfo) -> Plan:
    variant = asdict(tiling)
    kernel = kernels.kernel(
        "lrn/sliding.hip",
        "lrn_sliding",
        TYPE=problem.dtype.name,
        BACKWARD=problem.backward,
        SMALL_K=problem.k < FP32.tiny or -problem.beta * math.log2(problem.k) > 120,
        **dict(zip(("LINES", "UP", "DOWN", "LENGTH", "LEFT", "RIGHT"), problem.lines + problem.columns, strict=True)),
        **{name.upper(): value for name, value in variant.items()},
    )
    arguments = [*(t.name for t in problem.tensors), formula.argument(problem), c_uint64(tiling.segment_count(problem))]
    blocks, shared = tiling.blocks(problem, device.wave), tiling.shared_bytes(problem)
    return Plan(
        [Launch(kernel, blocks, tiling.threads, arguments, shared)], chain=formula.chain(problem), variant=variant
    )
