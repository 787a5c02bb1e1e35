"""Products of any data. Their exponents are kept apart, since a partial product may leave even float64's range."""

from typing import NamedTuple

import numpy as np

from mdriver.host_ref.lib.data import Array

_RUN = 512  # mantissas, whose product cannot underflow


class Product(NamedTuple):
    mantissa: Array
    exponent: Array
    rise: Array  # log2 of the product of the finite factors above 1
    fall: Array  # and of those between 0 and 1

    @classmethod
    def of(cls, x: Array, axes: tuple[int, ...]) -> "Product":
        shape = [1 if axis in axes else length for axis, length in enumerate(x.shape)]
        factors = np.moveaxis(x, axes, range(len(axes))).reshape(-1, *shape)
        logs = np.nan_to_num(np.log2(np.abs(factors)), posinf=0, neginf=0)
        mantissas, exponents = np.frexp(factors)
        exponent = exponents.sum(0, np.int64)
        while len(mantissas) > 1:
            mantissas, exponents = np.frexp(np.multiply.reduceat(mantissas, range(0, len(mantissas), _RUN)))
            exponent += exponents.sum(0)
        return cls(mantissas[0], exponent, np.maximum(logs, 0).sum(0), np.minimum(logs, 0).sum(0))

    def times(self, other: "Product") -> "Product":
        mantissa, carry = np.frexp(self.mantissa * other.mantissa)
        return Product(mantissa, self.exponent + other.exponent + carry, self.rise + other.rise, self.fall + other.fall)

    @property
    def value(self) -> Array:
        return np.asarray(np.ldexp(self.mantissa, self.exponent))

    @property
    def largest_part(self) -> Array:
        """The largest partial product, in any order of the factors."""
        return _power_of_two(self.rise)

    @property
    def smallest_part(self) -> Array:
        return _power_of_two(self.fall)


def _power_of_two(exponent: Array) -> Array:
    """It is never 0 or infinite."""
    limits = np.finfo(exponent.dtype)
    return np.asarray(np.clip(np.exp2(exponent), limits.smallest_subnormal, limits.max))
