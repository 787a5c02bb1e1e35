"""The structures and constants of geometry.h."""

import math
from collections.abc import Iterable
from ctypes import Structure, c_int, c_uint32, c_uint64

from mdriver.core.tensor import Tensor
from mdriver.ops.conv.problem import Canonical

_NARROW_COUNT = 2**31  # from here on offsets have 64 bits, which leaves 32 room to step past the end
DIRECTIONS = {"fwd": "FORWARD", "bwd": "DATA_GRADIENT", "wrw": "WEIGHT_GRADIENT"}


class Point(Structure):
    _fields_ = (("along", c_int * 3),)


class Layout(Structure):
    _fields_ = (
        *((name, c_uint64) for name in ("count", "image_stride", "vector_stride")),
        ("strides", c_uint64 * 3),
        *((name, c_uint32) for name in ("images", "channels", "vector_bits")),
        ("size", Point),
    )


class Geometry(Structure):
    _fields_ = (
        *((name, Layout) for name in "xwy"),
        *((name, Point) for name in ("pad", "stride", "dilation", "tap_step")),
        *((name, c_uint32) for name in ("inputs", "outputs")),
    )


def with_depth(values: Iterable[int], depth: int) -> tuple[int, ...]:
    return (depth, *values)[-3:]


def point(values: Iterable[int], depth: int = 1) -> Point:
    return Point(with_depth(values, depth))


def layout(tensor: Tensor) -> Layout:
    (images, channels, *size), (image_stride, vector_stride, *strides) = tensor.shape, tensor.strides
    lengths = images, channels, tensor.vector.bit_length() - 1, point(size)
    return Layout(tensor.count, image_stride, vector_stride, with_depth(strides, 1), *lengths)


def geometry(conv: Canonical) -> Geometry:
    steps = (point(getattr(axis, field) for axis in conv.axes) for field in ("stride", "dilation", "tap_step"))
    pad = point((axis.pad for axis in conv.axes), depth=0)
    return Geometry(*map(layout, (conv.x, conv.w, conv.y)), pad, *steps, conv.inputs, conv.outputs)


def channel_gap(tensor: Tensor) -> float:
    """How far apart neighbouring channels mostly are in memory; infinite if there is only one."""
    return math.inf if tensor.shape[1] == 1 else 1 if tensor.vector > 1 else tensor.strides[1]


def point_gap(tensor: Tensor) -> float:
    """The same for neighbouring pixels or taps."""
    return math.inf if math.prod(tensor.shape[2:]) == 1 else tensor.strides[-1]


def is_wide(counts: Iterable[int]) -> bool:
    return max(counts) >= _NARROW_COUNT
