"""What reduce and the reductions along one axis share: all that their kernels and their reference know of a problem."""

import enum
import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mdriver.core.tensor import FP32, DType, Tensor
from mdriver.ops.lib.layer import Layer


class Operation(enum.IntEnum):
    SUM = 0
    PRODUCT = 1
    MIN = 2
    MAX = 3
    MAX_ABS = 4
    MEAN = 5
    NORM1 = 6
    NORM2 = 7

    @property
    def selects(self) -> bool:
        return self in (Operation.MIN, Operation.MAX, Operation.MAX_ABS)


class Axis(NamedTuple):
    length: int
    reduced: bool


@dataclass(frozen=True)
class Reduction(Layer):
    shape: tuple[int, ...]
    axes: tuple[int, ...]  # ascending
    operation: Operation

    # An op that has flags for these makes them fields.
    propagates_nan = True  # in an extreme
    nan_counts_as_zero = False
    positions = False
    alpha = 1.0
    beta = 0.0

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        raise NotImplementedError

    @property
    def accumulator(self) -> DType:
        return FP32

    @property
    def blends(self) -> bool:
        return (self.alpha, self.beta) != (1, 0)

    @cached_property
    def merged_axes(self) -> tuple[Axis, ...]:
        """Slowest first. Reduced and kept ones alternate, and none but a lone one has length 1."""
        axes = (Axis(length, axis in self.axes) for axis, length in enumerate(self.shape) if length > 1)
        runs = itertools.groupby(axes, lambda axis: axis.reduced)
        return tuple(Axis(math.prod(axis.length for axis in run), reduced) for reduced, run in runs) or (Axis(1, True),)

    @property
    def terms(self) -> int:
        return math.prod(self.shape[axis] for axis in self.axes)

    @property
    def results(self) -> int:
        return math.prod(self.shape) // self.terms

    @property
    def flops(self) -> int:
        return math.prod(self.shape) * (1 + (self.operation is Operation.NORM2))
