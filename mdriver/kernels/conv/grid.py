"""The structures of grid.h."""

from collections.abc import Iterable
from ctypes import Structure, c_uint32

from mdriver.kernels.conv.launches import with_depth

DIVIDEND_LIMIT = 2**31


class Divisor(Structure):
    _fields_ = tuple((name, c_uint32) for name in ("value", "factor", "shift"))


class Grid(Structure):
    _fields_ = (("along", Divisor * 3),)


def divisor(value: int) -> Divisor:
    """By Granlund and Montgomery's method. A count of nothing is never divided by."""
    if not value:
        return Divisor()
    shift = (value - 1).bit_length()
    return Divisor(value, (2**shift - value) * 2**32 // value + 1, shift)


def grid(lengths: Iterable[int]) -> Grid:
    return Grid(tuple(map(divisor, with_depth(lengths, 1))))
