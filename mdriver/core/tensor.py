"""Element types and tensors, as plain descriptions."""

import enum
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

MOST_AXES = 24  # NumPy 1 has 32, and the references add a few


@dataclass(frozen=True)
class DType:
    name: str  # also its name in kernel source
    size: int
    epsilon: float
    tiny: float  # errors below this do not count: the spacing of subnormals, or where hardware may flush to zero
    largest: float
    smallest_normal: float
    numpy_name: str
    poison: int = 0xFF  # the byte whose repetition is NaN, or for an integer nearly the largest value

    @property
    def whole(self) -> bool:
        return not self.epsilon


FP32 = DType("fp32", 4, 2.0**-23, 2.0**-126, (2 - 2.0**-23) * 2.0**127, 2.0**-126, "float32")
FP64 = DType("fp64", 8, 2.0**-52, 2.0**-1022, sys.float_info.max, 2.0**-1022, "float64")
FP16 = DType("fp16", 2, 2.0**-10, 2.0**-24, 65504.0, 2.0**-14, "float16")
BF16 = DType("bf16", 2, 2.0**-7, 2.0**-126, (2 - 2.0**-7) * 2.0**127, 2.0**-126, "bfloat16")
# AMD's "fnuz" formats: no infinity, and NaN in place of -0.
FP8 = DType("fp8", 1, 2.0**-3, 2.0**-10, 240.0, 2.0**-7, "float8_e4m3fnuz", 0x80)
BF8 = DType("bf8", 1, 2.0**-2, 2.0**-17, 57344.0, 2.0**-15, "float8_e5m2fnuz", 0x80)
INT8 = DType("int8", 1, 0.0, 2.0**-10, 2**7 - 1, 0.0, "int8", 0x7F)
INT32 = DType("int32", 4, 0.0, 2.0**-10, 2**31 - 1, 0.0, "int32", 0x7F)
INT64 = DType("int64", 8, 0.0, 2.0**-10, 2**63 - 1, 0.0, "int64", 0x7F)
UINT8, UINT16, UINT32, UINT64 = (
    DType(f"uint{bits}", bits // 8, 0.0, 2.0**-10, 2**bits - 1, 0.0, f"uint{bits}") for bits in (8, 16, 32, 64)
)

# What matrix units multiply, by its name in kernel source, and the type in which it is stored.
MATRIX_TYPES = {"fp16": FP16, "bf16": BF16, "tf32": FP32, "int8": INT8}


class Role(enum.Enum):
    INPUT = enum.auto()
    OUTPUT = enum.auto()


@dataclass(frozen=True)
class Tensor:
    """`shape` is in logical order (N, C, ...), whatever the order in memory."""

    name: str
    role: Role
    dtype: DType
    shape: tuple[int, ...]
    channels_last: bool = False
    starts_as: str | None = None  # for an output updated in place: the input that holds its starting value
    needed: bool = True  # False for an input that the pass does not read
    order: tuple[int, ...] = ()  # the axes, slowest first, in place of `channels_last`
    vector: int = 1  # axis 1 is split, and this many of its indices come last in memory
    gapped_strides: tuple[int, ...] = ()  # where it is not dense; `order` must agree with them

    def with_strides(self, strides: tuple[int, ...]) -> "Tensor":
        """No strides leave it dense."""
        order = sorted(range(len(strides)), key=lambda axis: -strides[axis])
        return replace(self, order=tuple(order), gapped_strides=strides)

    @cached_property
    def count(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def extent(self) -> int:
        """The length of its buffer in elements, gaps included."""
        if not self.gapped_strides:
            return self.count
        return 1 + sum((length - 1) * stride for length, stride in zip(self.shape, self.strides, strict=True))

    @property
    def size(self) -> int:
        return self.extent * self.dtype.size

    @cached_property
    def memory_order(self) -> tuple[int, ...]:
        """The logical axes, slowest first."""
        axes = range(len(self.shape))
        transposed = self.channels_last and 1 not in (self.shape[1], math.prod(self.shape[2:]))
        return self.order or ((0, *axes[2:], 1) if transposed else tuple(axes))

    @cached_property
    def strides(self) -> tuple[int, ...]:
        """In elements, for each logical axis. That of axis 1 leads from one vector to the next."""
        if self.gapped_strides:
            return self.gapped_strides
        order, lengths = self.memory_order, self._in_vectors
        faster = (order[order.index(axis) + 1 :] for axis in range(len(order)))
        return tuple(self.vector * math.prod(lengths[axis] for axis in axes) for axes in faster)

    def has_shape(self, shape: Sequence[int]) -> bool:
        """Axes of length 1 make no difference."""
        return [length for length in shape if length != 1] == [length for length in self.shape if length != 1]

    def index_of(self, offset: int) -> tuple[int, ...]:
        """In a dense tensor."""
        index = (offset // stride % length for stride, length in zip(self.strides, self._in_vectors, strict=True))
        return tuple(i * self.vector + offset % self.vector if axis == 1 else i for axis, i in enumerate(index))

    @property
    def _in_vectors(self) -> tuple[int, ...]:
        return tuple(length // self.vector if axis == 1 else length for axis, length in enumerate(self.shape))


@dataclass(frozen=True)
class Rows:
    """A tensor in memory as [outer][length][stride], with a row along the middle axis. Rows count in memory order."""

    outer: int
    length: int
    stride: int = 1

    @property
    def count(self) -> int:
        return self.outer * self.stride
