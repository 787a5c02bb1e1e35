"""What all normalisations share, in float64. Beside each result goes its scale, from which its error bound follows.

docs/verification.md derives the scales.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mdriver.host_ref.lib.bands import Region
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import Window

DRIFT = 1 / 32  # of rounding errors, for each addition


@dataclass(frozen=True)
class Statistics:
    """One of each for every channel or row."""

    mean: Array
    inv: Array
    mean_scale: Array
    growth: Array  # rho: how much the variance's error adds to that of inv
    variance: Array | None = None
    variance_scale: Array | None = None

    @classmethod
    def given(cls, mean: Array, inv: Array) -> "Statistics":
        return cls(mean, inv, np.abs(mean), np.ones_like(mean))

    @classmethod
    def of(
        cls, region: Region, read: Callable[[Window], Array], pivot: Array, count: int, epsilon: float
    ) -> "Statistics":
        """Of `count` values each. `pivot` is one of them, since float64 too would cancel at a large mean."""

        def sums(window: Window) -> list[Array]:
            x = read(window)
            squared = x * x
            x -= pivot
            return region.sums_and_squares([x, squared])

        shifted, shifted_squares, squares, fourth_powers = region.add_up(sums)
        mean = pivot + shifted / count
        variance = shifted_squares / count - (shifted / count) ** 2
        inv = 1 / np.sqrt(variance + epsilon)
        mean_scale = sum_scale(mean * count, squares) / count
        variance_scale = sum_scale(squares, fourth_powers) / count + 2 * np.abs(mean) * mean_scale
        return cls(mean, inv, mean_scale, 1 + variance_scale * inv**2 / 2, variance, variance_scale)

    def normalised(self, x: Array) -> tuple[Array, Array]:
        """xh, in the place of x, and its scale."""
        x -= self.mean
        x *= self.inv
        scale = np.abs(x)
        scale *= self.growth
        scale += np.abs(self.inv) * self.mean_scale
        return x, scale


def sum_scale(total: Array, squares: Array) -> Array:
    """Z: the size that a sum's partial sums reach."""
    return np.asarray(np.abs(total) + 2 * np.sqrt(squares))


def affine(xh: Array, xh_scale: Array, gamma: Array, beta: Array, unit: float) -> tuple[Array, Array]:
    """xh gamma + beta, and its error."""
    v, error = xh * gamma, xh_scale * (unit * np.abs(gamma))
    v += beta
    error += unit * np.abs(beta)
    return v, error
