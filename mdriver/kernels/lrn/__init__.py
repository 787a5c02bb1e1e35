"""Solvers for lrn."""

import math
from collections.abc import Iterator, Sequence
from ctypes import c_float, c_uint64
from dataclasses import asdict

from mdriver import kernels
from mdriver.base.integers import ceil_div
from mdriver.core.plan import WORKSPACE, Plan, distinct
from mdriver.core.solver import Solver
from mdriver.core.tensor import FP32
from mdriver.kernels.lrn.styles import styles
from mdriver.kernels.lrn.tiling import Tiling, tile
from mdriver.ops.lrn import Lrn
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, Launch, most_blocks

_LONGEST_WINDOW = 16  # whose sums a strip keeps in registers
_LONGEST_AXIS = 2**30  # for 32-bit numbers of lines and strips


class Sliding(Solver[Lrn]):
    """Reads each tensor once, but for the margins of its strips."""

    op, name = Lrn.op, "sliding"

    def refusal(self, problem: Lrn, device: DeviceInfo) -> str | None:
        if max(problem.lines.window, problem.columns.window) > _LONGEST_WINDOW:
            return f"its registers hold windows of up to {_LONGEST_WINDOW}"
        if max(problem.lines.length, problem.columns.length) > _LONGEST_AXIS or not any(_tilings(problem, device)):
            return "the shape needs too many blocks"
        return None

    def plan(self, problem: Lrn, device: DeviceInfo) -> Plan:
        return _sliding(problem, next(_tilings(problem, device)), device)

    def plans(self, problem: Lrn, device: DeviceInfo) -> Sequence[Plan]:
        return distinct(_sliding(problem, tiling, device) for tiling in _tilings(problem, device))


class Direct(Solver[Lrn]):
    """Takes any window, and reads it anew for each cell."""

    op, name = Lrn.op, "direct"

    def plan(self, problem: Lrn, device: DeviceInfo) -> Plan:
        cells, threads = math.prod(problem.shape), 256
        blocks = min(ceil_div(cells, threads), 32 * device.compute_units)
        shape = (c_uint64 * 8)(cells, blocks * threads, *problem.lines, *problem.columns)

        def launch(name: str, *buffers: str) -> Launch:
            kernel = kernels.kernel("lrn/direct.hip", name, TYPE=problem.dtype.name, THREADS=threads)
            return Launch(kernel, blocks, threads, [*buffers, _formula(problem), shape])

        if not problem.backward:
            return Plan([launch("lrn_forward", "x", "y")], chain=_chain(problem))
        launches = [launch("lrn_terms", "x", "dy", WORKSPACE), launch("lrn_backward", "x", "dy", WORKSPACE, "dx")]
        return Plan(launches, cells * FP32.size, _chain(problem))


SOLVERS = Sliding(), Direct()


def _formula(problem: Lrn) -> Argument:
    return (c_float * 3)(problem.gain, problem.beta, problem.k)


def _chain(problem: Lrn) -> int:
    return problem.lines.window + problem.columns.window - 1


def _tilings(problem: Lrn, device: DeviceInfo) -> Iterator[Tiling]:
    for tiling in filter(None, (tile(problem, style, device) for style in styles(problem))):
        fits = tiling.shared_bytes(problem) <= device.shared_bytes
        if fits and tiling.blocks(problem, device.wave) <= most_blocks(tiling.threads):
            yield tiling


def _sliding(problem: Lrn, tiling: Tiling, device: DeviceInfo) -> Plan:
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
    arguments = [*(t.name for t in problem.tensors), _formula(problem), c_uint64(tiling.segment_count(problem))]
    blocks, shared = tiling.blocks(problem, device.wave), tiling.shared_bytes(problem)
    return Plan([Launch(kernel, blocks, tiling.threads, arguments, shared)], chain=_chain(problem), variant=variant)
