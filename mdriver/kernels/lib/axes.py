"""Shapes and strides as the constants of include/axes.h."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from mdriver.core.problem import Problem
from mdriver.core.tensor import DType

VECTOR_BYTES = 16  # of the widest access


class Strided(NamedTuple):
    length: int
    stride: int


def merged(shape: Sequence[int], strides: Sequence[int]) -> list[Strided]:
    """The fewest axes that give the same offsets, the fastest first."""
    axes: list[Strided] = []
    for length, stride in reversed(list(zip(shape, strides, strict=True))):
        if axes and stride == axes[-1].length * axes[-1].stride:
            axes[-1] = Strided(length * axes[-1].length, axes[-1].stride)
        elif length > 1:
            axes.append(Strided(length, stride))
    return axes


def pairs(axes: Sequence[Strided]) -> str:
    """The slowest axis needs no length, and without it more shapes share their code."""
    *faster, slowest = [axis for axis in axes if axis.length > 1] or [Strided(1, 0)]
    return ",".join(f"{length},{stride}" for length, stride in (*faster, slowest._replace(length=0)))


def aligned_width(dtype: DType, *counts: int) -> int:
    """The most elements in one access, if that must divide all these counts."""
    return math.gcd(VECTOR_BYTES // dtype.size, *counts)


def width_along(dtype: DType, axes: Sequence[Strided]) -> int:
    """The most elements that are adjacent and aligned wherever they begin, apart from the tensor's end."""
    if not axes or axes[0].stride != 1:
        return 1
    return aligned_width(dtype, *[axes[0].length] * (len(axes) > 1), *(axis.stride for axis in axes[1:]))


def index_type(problem: Problem) -> str:
    """With room for an index that has passed the end."""
    return "u32" if max(tensor.extent for tensor in problem.tensors) <= 2**30 else "u64"
