"""Element types and tensors, as plain descriptions."""

import enum
import math
from dataclasses import dataclass


@dataclass(frozen=True)
class DType:
    name: str  # also its name in kernel source
    size: int
    epsilon: float
    tiny: float  # errors below this do not count: the spacing of subnormals, or where hardware may flush to zero
    largest: float


FP32 = DType("fp32", 4, 2.0**-23, 2.0**-126, (2 - 2.0**-23) * 2.0**127)
FP16 = DType("fp16", 2, 2.0**-10, 2.0**-24, 65504.0)
BF16 = DType("bf16", 2, 2.0**-7, 2.0**-126, (2 - 2.0**-7) * 2.0**127)


class Role(enum.Enum):
    INPUT = enum.auto()
    OUTPUT = enum.auto()


@dataclass(frozen=True)
class Tensor:
    """A dense tensor. `shape` is in logical order (N, C, ...), whatever the order in memory."""

    name: str
    role: Role
    dtype: DType
    shape: tuple[int, ...]
    channels_last: bool = False
    starts_as: str | None = None  # for an output updated in place: the input that holds its starting value
    needed: bool = True  # False for an input that is there only to be left alone

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        return self.count * self.dtype.size

    @property
    def transposed(self) -> bool:
        """Whether memory order really differs from logical order."""
        return self.channels_last and 1 not in (self.shape[1], math.prod(self.shape[2:]))

    @property
    def memory_order(self) -> tuple[int, ...]:
        """The logical axes, slowest first."""
        axes = range(len(self.shape))
        return (0, *axes[2:], 1) if self.transposed else tuple(axes)

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements, for each logical axis."""
        order = self.memory_order
        return tuple(math.prod(self.shape[a] for a in order[order.index(axis) + 1 :]) for axis in range(len(order)))

    def index_of(self, offset: int) -> tuple[int, ...]:
        return tuple(offset // stride % length for stride, length in zip(self.strides, self.shape, strict=True))


@dataclass(frozen=True)
class Rows:
    """A tensor in memory as [outer][length][stride], with a row along the middle axis. Rows count in memory order."""

    outer: int
    length: int
    stride: int = 1

    @property
    def count(self) -> int:
        return self.outer * self.stride
