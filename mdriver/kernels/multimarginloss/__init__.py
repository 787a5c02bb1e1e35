"""The solver for multimarginloss. It gives a row as few threads as keep enough loads in flight."""

import itertools
from collections.abc import Sequence
from ctypes import c_float, c_uint64
from dataclasses import replace
from typing import NamedTuple

from mdriver.base.integers import ceil_div, power_of_two_from
from mdriver.core.plan import Plan
from mdriver.core.solver import Solver
from mdriver.kernels import kernel
from mdriver.kernels.lib.axes import VECTOR_BYTES, aligned_width
from mdriver.kernels.reduce.partials import summing
from mdriver.ops.multimarginloss import MultiMarginLoss
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, Launch

_SHORT_ROW = 8  # aligned packs, for which masks would cost more than narrow loads
_CROWD = 4096  # threads wanted for each compute unit


class Style(NamedTuple):
    threads: int = 128
    loads: int = 4  # of 16 bytes, that a thread has in flight
    rounds: int = 4  # of those, beyond which a row gets a block in place of a wave


class Hinge(Solver[MultiMarginLoss]):
    name = "hinge"

    def refusal(self, problem: MultiMarginLoss, device: DeviceInfo) -> str | None:
        return "it counts classes in 31 bits" if problem.classes >= 2**31 else None

    def plan(self, problem: MultiMarginLoss, device: DeviceInfo) -> Plan:
        row_bytes = problem.classes * problem.dtype.size
        style = Style(threads=512) if row_bytes < 16 else Style(threads=256, loads=8) if row_bytes > 8192 else Style()
        return _plan(problem, Style(threads=64) if device.backend == "cpu" else style, device)

    def plans(self, problem: MultiMarginLoss, device: DeviceInfo) -> Sequence[Plan]:
        styles = itertools.starmap(Style, itertools.product((128, 256, 512), (2, 4, 8), (1, 4)))
        return [_plan(problem, style, device) for style in styles]


SOLVERS = (Hinge(),)


def _packs(problem: MultiMarginLoss) -> tuple[int, int]:
    """Their width, and the most that cover a row. An unaligned row may need one more."""
    aligned = aligned_width(problem.dtype, problem.tensors[0].strides[0])
    width = aligned if problem.classes <= _SHORT_ROW * aligned else aligned_width(problem.dtype)
    return width, ceil_div(problem.classes + width - aligned, width)


def _lanes(busy: int, style: Style, wave: int) -> int:
    """For a row that would keep so many threads busy: some lanes of a wave, or the whole block."""
    lanes = power_of_two_from(busy)
    return min(lanes, wave) if lanes <= style.rounds * wave and lanes < 2 * style.threads else style.threads


def _plan(problem: MultiMarginLoss, style: Style, device: DeviceInfo) -> Plan:
    dtype, classes, (width, packs) = problem.dtype, problem.classes, _packs(problem)
    in_flight = min(16, style.loads * VECTOR_BYTES // (width * dtype.size))
    lanes = _lanes(ceil_div(packs, in_flight), style, device.wave)
    rounds = ceil_div(packs, lanes * in_flight)
    loads = ceil_div(packs, lanes * rounds)  # evened out over the rounds
    # Rows too few to fill the device are cut into parts, each for a block.
    wanted = ceil_div(_CROWD * device.compute_units, problem.samples * lanes) if lanes == style.threads else 1
    rounds_of_part = ceil_div(rounds, wanted)
    parts = ceil_div(rounds, rounds_of_part)
    blocks = ceil_div(problem.samples * lanes, style.threads) * parts
    chain = width + rounds_of_part * loads + style.threads.bit_length()

    def launch(results: Argument) -> Launch:
        code = kernel(
            "multimarginloss/multimarginloss.hip",
            "multimarginloss",
            TYPE=dtype.name,
            CLASSES=classes,
            POWER=problem.p,
            STEP=problem.tensors[1].strides[0],
            THREADS=style.threads,
            VEC=width,
            LOADS=loads,
            LANES=lanes,
            PARTS=parts,
            SPAN=rounds_of_part * loads * lanes,
            SUMS=problem.sums,
        )
        numbers = c_float(problem.margin), c_float(problem.factor), c_uint64(problem.samples)
        return Launch(code, blocks, style.threads, ["x", "t", "w", results, *numbers])

    y = problem.tensors[-1]
    if problem.sums or parts > 1:
        return replace(summing(launch, y, chain, device, inner=blocks // y.count), variant=style._asdict())
    return Plan([launch("y")], chain=chain, variant=style._asdict())
