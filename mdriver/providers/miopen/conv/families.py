"""What is known of MIOpen's convolution solvers by their names. docs/miopen.md has the table."""

import math
import re
from typing import NamedTuple

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Magnification
from mdriver.core.tensor import FP16
from mdriver.kernels.conv.cook_toom import cook_toom
from mdriver.kernels.conv.solver import Algorithm
from mdriver.ops.conv import Conv
from mdriver.runtime.device import DeviceInfo

_SHORTEST_PART = 16  # terms, of a sum that is split among blocks
_TEXTBOOK_POINTS = ("1", "2", "1/2", "3")  # each with its negative, besides 0 and infinity


class Family(NamedTuple):
    """The arithmetic that its solvers intend."""

    parts: int = 1  # of a 16-bit sum that are rounded to the type, and added up in it
    magnification: Magnification | None = None
    transforms: bool = False

    @property
    def allowances(self) -> list[Allowance]:
        return [Allowance.NARROW_SUMS] * (self.parts > 1) + [Allowance.WINOGRAD] * self.transforms


def is_naive(name: str) -> bool:
    return "Naive" in name


def direction_of(name: str) -> str | None:
    """None if it has several."""
    if re.search("WrW|Wrw", name):
        return "wrw"
    if name in ("ConvOclDirectFwd", "ConvOclDirectFwd1x1"):  # they compute dx too
        return None
    return "bwd" if "Bwd" in name else "fwd" if re.search("Fwd|Forward", name) else None


def family_of(name: str, problem: Conv, device: DeviceInfo) -> Family:
    conv, name = problem.plain, name.removeprefix("Transposed")
    of_filter = conv.direction == "wrw"

    def split(most: int) -> Family:
        return Family(min(most, max(2, conv.terms // _SHORTEST_PART)))

    if tile := re.search(r"(?:MPBidirectWinograd\w*|MultipassWrW)<([\d-]+)>", name):
        numbers = list(map(int, tile[1].split("-")))
        tiles = list(zip(numbers[::2], numbers[1::2], strict=True))
        return Family(1, _magnification(tiles * (2 // len(tiles)), stored=True), transforms=True)
    if "Wino" in name:
        in_fp16 = "Fury" in name and device.arch.startswith("gfx11")  # one rounding for 16 channels of 3x3 taps
        return Family(1 + conv.terms // 144 * in_fp16, _magnification([(2, 3)] * 2), transforms=True)
    if name == "GemmBwdRest":
        return Family(max(2, conv.taps))
    if name.startswith("ConvOclDirectFwd") and problem.dtype == FP16:
        return Family(max(2, conv.terms))
    if name.startswith(("GemmWrw", "ConvOclBwdWrW")):
        return Family(problem.batch)
    if re.match(r"ConvAsmImplicitGemmGTCDynamic\w+Xdlops", name) and problem.dtype == FP16:
        return split(10 * device.compute_units if of_filter else 256)
    if re.match(r"ConvHipImplicitGemm(3DGroupWrw|GroupWrw|GroupBwd)Xdlops", name):
        return split(128)
    return Family()


def widest_family(algorithm: int) -> Family:
    """For a solver that is not known. Its sums may be split at every term."""
    return Family(parts=2**31, transforms=algorithm not in (Algorithm.GEMM, Algorithm.DIRECT, Algorithm.IMPLICIT_GEMM))


def _magnification(tiles: list[tuple[int, int]], stored: bool = False) -> Magnification:
    """`tiles` has the outputs and taps along each axis. An odd number of points counts as the next even one."""
    counts = [(outputs + taps - 1, taps) for outputs, taps in tiles]
    axes = [cook_toom(n + n % 2, taps, _TEXTBOOK_POINTS[: (n - 1) // 2]) for n, taps in counts if n > 1]
    typical = math.sqrt(math.prod(max(*axis.variances_of_y, *axis.variances_of_w) for axis in axes))
    reach = max(axis.points for axis in axes) - 1
    return Magnification(typical, math.prod(axis.largest_weight for axis in axes), (reach, reach), stored)
