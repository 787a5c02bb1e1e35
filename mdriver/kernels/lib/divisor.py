"""The structure of include/divisor.h."""

from ctypes import Structure, c_uint32

DIVIDEND_LIMIT = 2**31


class Divisor(Structure):
    _fields_ = tuple((name, c_uint32) for name in ("value", "factor", "shift"))


def divisor(value: int) -> Divisor:
    """The magic number and shift, by Granlund and Montgomery's method. Kernels never divide by the one for 0."""
    if not value:
        return Divisor()
    shift = (value - 1).bit_length()
    return Divisor(value, (2**shift - value) * 2**32 // value + 1, shift)
