"""A call of one of PyTorch's operators, as the recorder or a trace tells it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

_SUFFIXES = {"float32": "", "float16": "fp16", "bfloat16": "bfp16", "float64": "fp64"}


class Inexpressible(Exception):
    """No command is this call. The text says what stands in the way."""


class Tensor(NamedTuple):
    dtype: str  # PyTorch's name
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    def base_arg(self, stem: str) -> str:
        if self.dtype not in _SUFFIXES:
            raise Inexpressible(self.dtype)
        return stem + _SUFFIXES[self.dtype]

    @property
    def is_channels_last(self) -> bool:
        """As PyTorch judges it when it picks a layer's layout. Where the strides leave that open, it is not."""
        if len(self.shape) not in (4, 5):
            return False
        extent = self.strides[1]
        for axis in (1, *range(len(self.shape) - 1, 1, -1), 0):
            if self.strides[axis] < max(extent, 1) or (axis == 0 and extent == self.strides[1]):
                return False
            extent = self.strides[axis] * self.shape[axis]
        return True

    @property
    def memory_order(self) -> list[int]:
        """The axes, the slowest first. A broadcast tensor counts as packed."""
        axes = list(range(len(self.shape)))
        return axes if 0 in self.strides else sorted(axes, key=lambda axis: -self.strides[axis])


class Call(NamedTuple):
    operator: str  # without `aten::`
    arguments: Sequence[Any] | None  # in the order of its schema; None where they are not known
    module: str = ""
    calls: int = 1


def layout_name(rank: int, channels_last: bool) -> str:
    space = "DHW" if rank == 5 else "HW"
    return f"N{space}C" if channels_last else f"NC{space}"


def with_rank(shape: Sequence[int], rank: int) -> tuple[int, ...]:
    """For an elementwise op: the last axes become one, or ones are added."""
    return (*shape[: rank - 1], math.prod(shape[rank - 1 :]), *[1] * (rank - len(shape)))[:rank]


def nchw_flags(shape: Sequence[int]) -> str:
    return "-n {} -c {} -H {} -W {}".format(*with_rank(shape, 4))


def joined(numbers: Sequence[int], separator: str = "x") -> str:
    return separator.join(map(str, numbers or [1]))


def for_each_axis(numbers: Sequence[int], rank: int) -> list[int]:
    """One number stands for all."""
    return list(numbers) * rank if len(numbers) == 1 else list(numbers)
