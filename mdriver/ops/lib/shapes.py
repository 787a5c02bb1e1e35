"""Flags that give a packed tensor's shape, its strides or one of its axes."""

import math
import re

from mdriver.base.errors import UsageError
from mdriver.core.flags import Flag, Values, optional, size_flag
from mdriver.ops.lib.descriptor import Descriptor, joined, read_descriptor

Shape = tuple[int, ...]


def shape_flag(long: str, short: str, default: str, help: str, may_be_empty: bool = False) -> Flag:
    """Its value is a `Descriptor`."""

    def suffix(value: Descriptor | None) -> str:
        return f"the suffix ,{value.suffix}" if value and value.suffix else ""

    return size_flag(
        long, short, default, optional(read_shape) if may_be_empty else read_shape, help, ignored_part=suffix
    )


def read_shape(text: str) -> Descriptor:
    """Also as logs have it: {4,8,16}."""
    braced = re.fullmatch(r"\{(.*)\}", text)
    return read_descriptor(braced[1].replace(",", "x") if braced else text, "32x512x768")


def read_strides(text: str) -> Shape:
    try:
        strides, suffix = read_shape(text)
    except ValueError:
        strides, suffix = (), ""
    if suffix or not strides:
        raise ValueError("strides of at least 1, joined by x")
    return strides


def packed_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def own_strides(flag: Flag, strides: Shape, shape: Shape) -> Shape:
    """Empty if they are those of a packed tensor."""
    if len(strides) != len(shape):
        raise UsageError(f"{flag} needs a stride for each of the {len(shape)} axes of {joined(shape)}")
    axes = zip(shape, strides, packed_strides(shape), strict=True)
    return () if all(length == 1 or stride == packed for length, stride, packed in axes) else strides


def axis_in(shape: Shape, flag: Flag, values: Values) -> int:
    """If the flag takes negative numbers, they count from the end."""
    axis: int = values[flag.long]
    if not -len(shape) <= axis < len(shape):
        raise UsageError(f"{told(flag, values)}, but the axes of {joined(shape)} are 0 to {len(shape) - 1}")
    return axis % len(shape)


def told(flag: Flag, values: Values) -> str:
    """The opening of a message about a number that does not suit the shape."""
    return f"{flag} is {values[flag.long]}" + " by default" * (flag.long not in values.given)


def without(shape: Shape, axis: int) -> Shape:
    return (*shape[:axis], *shape[axis + 1 :]) or (1,)


def with_length(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])
