"""What all normalisations share, in float64. Beside each result goes its scale, from which its error bound follows.

docs/verification.md derives the scales.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mdriver.core.allowance import Allowance
from mdriver.core.probe import Probe
from mdriver.core.solver import Trait
from mdriver.host_ref.lib.bands import Region
from mdriver.host_ref.lib.bounds import ANY, ULP, admits_any, sum_scale
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import Reference, Window

_NEAR_PIVOT = 4  # the squares about a value that lies within the data are up to so much larger than about the mean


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
        cls, region: Region, read: Callable[[Window], Array], first: Array, count: int, epsilon: float, of: Reference
    ) -> "Statistics":
        """Of `count` values each. They are summed about the first, since float64 too would cancel at a large mean."""

        def sums(window: Window) -> list[Array]:
            x = read(window)
            squared = x * x
            x -= first
            return region.sums_and_squares([x, squared])

        shifted, shifted_squares, squares, fourth_powers = region.add_up(sums)
        of.hazards.overflow("a sum of squares", np.maximum(squares, shifted_squares), silent=True)
        shift = shifted / count
        mean, variance = first + shift, np.maximum(shifted_squares / count - shift**2, 0)
        inv = 1 / np.sqrt(variance + epsilon)
        arithmetic, mean_scale = of.arithmetic(of.chain), of.sum_scale(mean * count, squares, count) / count
        variance_scale = sum_scale(squares, fourth_powers) / count + 2 * np.abs(mean) * mean_scale
        if of.allows(Allowance.ONE_PASS_VARIANCE):  # about zero, or about the first value
            variance_scale += 3 * shift**2
        elif of.probe is Probe.OFFSET or of.loaded:  # two passes square the mean's error, and Welford rounds the mean
            of_the_mean = (arithmetic.unit * mean_scale) ** 2 + 16 * ULP * np.sqrt(variance) * mean_scale
            variance_scale = _NEAR_PIVOT * variance + of_the_mean / arithmetic.unit
        variance_scale += arithmetic.underflow / arithmetic.unit
        growth = 1 + variance_scale * inv**2 / 2
        if of.allows(Allowance.ONE_PASS_VARIANCE):  # where it may cancel altogether, it may also come out negative
            growth[arithmetic.unit * growth > 0.25] = ANY
        return cls(mean, inv, mean_scale, growth, variance, variance_scale)

    def moved(self, x: Array, mean: Array, inv: Array, epsilon: float) -> Array:
        """x, shifted and stretched to have those statistics in place of these."""
        wanted, own = (np.maximum(one**-2 - epsilon, 0) for one in (inv, self.inv))
        return np.asarray((x - self.mean) * np.nan_to_num(np.sqrt(wanted / own), posinf=0) + mean)

    def normalised(self, x: Array) -> tuple[Array, Array]:
        """xh, in the place of x, and its scale."""
        x -= self.mean
        x *= self.inv
        scale = np.abs(x)
        scale *= self.growth
        scale += np.abs(self.inv) * self.mean_scale + ANY * admits_any(self.growth)  # NaN times 0 is NaN
        return x, scale


def put_off(statistics: Statistics, reference: Reference) -> tuple[Array, Array]:
    """The mean and inv to save for a backward pass. For fresh inputs they are off, or ignoring them would not show."""
    if reference.probe is not Probe.FRESH_INPUTS or Trait.READS_WHEN_BOUND in reference.conditions.traits:
        return statistics.mean, statistics.inv
    return statistics.mean + 0.25 / statistics.inv, 0.75 * statistics.inv


def affine(xh: Array, xh_scale: Array, gamma: Array, beta: Array, unit: float) -> tuple[Array, Array]:
    """xh gamma + beta, and its error."""
    v, error = xh * gamma, xh_scale * (unit * np.abs(gamma))
    v += beta
    error += unit * np.abs(beta)
    return v, error
