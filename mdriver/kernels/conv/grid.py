"""The structures of grid.h."""

from collections.abc import Iterable
from ctypes import Structure

from mdriver.kernels.conv.geometry import with_depth
from mdriver.kernels.lib.divisor import Divisor, divisor


class Grid(Structure):
    _fields_ = (("along", Divisor * 3),)


def grid(lengths: Iterable[int]) -> Grid:
    return Grid(tuple(map(divisor, with_depth(lengths, 1))))
