"""Exact values together with the variance of a kernel's error in them: a running error analysis to the first order.

Roundings count as independent, so their variances add. docs/ops/rnn.md gives the reasons.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdriver.core.tensor import DType
from mdriver.host_ref.lib.bounds import ROUNDING_DRIFT, TRUNCATING_DRIFT, Arithmetic
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.workers import Workers

DEVIATIONS = 8  # standard deviations in a bound
_FUNCTION_ROUNDINGS = 3
_SHARED_FROM = 1 << 18  # weights for each thread
_LEAST_VARIANCE, _LEAST_SHARE = 1e-200, 1e-15  # they keep divisions by zero and subnormals away
_SPLITS = 4  # of a product with weights, whose sums a library may round
_LEAST_FLIP = 1 / 32  # as a variance, it lets one ReLU fall on the other side within the bound


@dataclass(frozen=True)
class Precision:
    """Every operation may round to the tensors' type. Sums of products are in fp32 until they end."""

    dtype: DType
    correlation: float  # of a carried state's error with that of what a step adds to it
    function_error: float  # the absolute deviation of tanh and of the logistic function
    narrow_sums: bool  # partial sums may be rounded to the type

    @property
    def rounding(self) -> float:
        """The relative variance of an error that is uniform within half a unit."""
        return self.dtype.epsilon**2 / 12

    def of_parts(self, parts: int) -> float:
        """Of so many partial sums, relative to the sum of the terms' squares."""
        return parts * self.rounding * self.narrow_sums

    def of_sum(self, terms: int) -> float:
        """Relative to the square of its scale, by the bound that the other ops' sums have."""
        return (Arithmetic(terms, TRUNCATING_DRIFT if self.dtype.size == 2 else ROUNDING_DRIFT).unit / DEVIATIONS) ** 2


class Estimate:
    __slots__ = ("precision", "value", "variance")

    def __init__(self, value: Array, variance: Array, precision: Precision) -> None:
        self.value, self.variance, self.precision = value, variance, precision

    @classmethod
    def exact(cls, value: Array, precision: Precision) -> "Estimate":
        return cls(np.array(value, float), np.zeros(value.shape), precision)

    @classmethod
    def joined(cls, parts: Sequence["Estimate"], axis: int = 0) -> "Estimate":
        value, variance = [one.value for one in parts], [one.variance for one in parts]
        return cls(np.concatenate(value, axis), np.concatenate(variance, axis), parts[0].precision)

    @property
    def bound(self) -> Array:
        return DEVIATIONS * np.sqrt(self.variance)

    def zeros(self, *shape: int) -> "Estimate":
        return Estimate(np.zeros(shape), np.zeros(shape), self.precision)

    def __getitem__(self, index: Any) -> "Estimate":
        return Estimate(self.value[index], self.variance[index], self.precision)

    def __setitem__(self, index: Any, other: "Estimate") -> None:
        self.value[index], self.variance[index] = other.value, other.variance

    def split(self, parts: int) -> list["Estimate"]:
        """Its columns."""
        width = self.value.shape[1] // parts
        return [self[:, part * width : (part + 1) * width] for part in range(parts)]

    def _rounded(self, value: Array, variance: Array, roundings: int = 1, absolute: float = 0.0) -> "Estimate":
        precision, own = self.precision, value * value
        own *= roundings * precision.rounding
        own += variance
        own += precision.dtype.tiny**2 + absolute**2
        return Estimate(value, own, precision)

    def __add__(self, other: "Estimate") -> "Estimate":
        return self._rounded(self.value + other.value, self.variance + other.variance)

    def carried_into(self, other: "Estimate") -> "Estimate":
        """Their sum. A memory smooths errors over the steps, so that in the next layer they are alike and add up."""
        covariance = self.precision.correlation * np.sqrt(self.variance * other.variance)
        return self._rounded(self.value + other.value, self.variance + other.variance + 2 * covariance)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return self._rounded(self.value - other.value, self.variance + other.variance)

    def __rsub__(self, number: float) -> "Estimate":
        return self._rounded(number - self.value, self.variance)

    def __mul__(self, other: "Estimate") -> "Estimate":
        variance = self.variance * (other.value**2 + other.variance) + self.value**2 * other.variance
        return self._rounded(self.value * other.value, variance)

    def scaled(self, factors: Array) -> "Estimate":
        """The factors may have been rounded too."""
        return self._rounded(self.value * factors, self.variance * factors**2, roundings=2)

    def _steepest(self) -> Array:
        """The argument nearest to zero that a kernel may well have had."""
        return np.asarray(np.maximum(np.abs(self.value) - DEVIATIONS / 2 * np.sqrt(self.variance), 0))

    def tanh(self) -> "Estimate":
        slope = 1 - np.tanh(self._steepest()) ** 2
        return self._rounded(
            np.tanh(self.value), self.variance * slope**2, _FUNCTION_ROUNDINGS, self.precision.function_error
        )

    def logistic(self) -> "Estimate":
        value, slope = 1 / (1 + np.exp(-self.value)), (1 - np.tanh(self._steepest() / 2) ** 2) / 4
        # A kernel gives 0 once the exponential overflows.
        absolute = self.precision.function_error + self.precision.dtype.smallest_normal / 4
        return self._rounded(value, self.variance * slope**2, _FUNCTION_ROUNDINGS, absolute)

    def relu(self) -> "Estimate":
        return Estimate(np.maximum(self.value, 0), self.variance * (self.value >= -self.bound), self.precision)

    def tanh_slope(self) -> "Estimate":
        """Of a result of tanh."""
        variance = self.variance * (4 * self.value**2 + 2 * self.variance) + self.precision.rounding * self.value**4
        return self._rounded(1 - self.value**2, variance)

    def logistic_slope(self) -> "Estimate":
        """Of a result of logistic, as y (1 - y) or as y - y^2."""
        variance = self.variance * ((1 - 2 * self.value) ** 2 + self.variance) + self.precision.rounding * self.value**4
        return self._rounded(self.value * (1 - self.value), variance, roundings=2)

    def relu_slope(self) -> "Estimate":
        """Of an argument of ReLU. Near zero a kernel may have had the other sign."""
        chance = np.maximum(np.exp(-(self.value**2) / (2 * self.variance)) / 2, _LEAST_FLIP)
        return Estimate(
            np.heaviside(self.value, 0), np.where(np.abs(self.value) < self.bound, chance, 0), self.precision
        )

    def __matmul__(self, matrix: "Matrix") -> "Estimate":
        summing, narrowing = self.precision.of_sum(len(matrix.values)), self.precision.of_parts(_SPLITS)
        value, variance = matrix.times(self.value, self.variance + (4 * summing + narrowing) * self.value**2)
        return self._rounded(value, variance + summing * value**2)

    def outer_sum(self, other: "Estimate") -> "Estimate":
        """The sum of the outer products of their rows."""
        precision = self.precision
        summing, narrowing = precision.of_sum(len(self.value)), precision.of_parts(len(self.value))
        value, squares = self.value.T @ other.value, self.value**2
        variance = (self.variance + (4 * summing + narrowing) * squares).T @ (other.value**2 + other.variance)
        variance += squares.T @ other.variance + (summing + narrowing) * value**2
        return self._rounded(value, variance + len(self.value) * precision.narrow_sums * precision.dtype.tiny**2)


@dataclass(frozen=True)
class Matrix:
    """Of weights, which are exact."""

    values: Array
    squares: Array  # in fp32, which will do for a variance
    workers: Workers

    @classmethod
    def of(cls, values: Array, workers: Workers) -> "Matrix":
        return cls((narrow := values.astype(np.float32)).astype(float), narrow * narrow, workers)

    @property
    def transposed(self) -> "Matrix":
        return Matrix(self.values.T, self.squares.T, self.workers)

    def times(self, values: Array, variances: Array) -> tuple[Array, Array]:
        """Idle threads share a large one, as a few samples would leave the others without work."""
        scale = variances.max(1, keepdims=True) + _LEAST_VARIANCE
        relative = (variances / scale + _LEAST_SHARE).astype(np.float32)

        def product(block: tuple[Array, Array]) -> tuple[Array, Array]:
            return values @ block[0], relative @ block[1] * scale

        if (parts := min(self.workers.count, self.values.size // _SHARED_FROM)) < 2:
            return product((self.values, self.squares))
        blocks = zip(np.array_split(self.values, parts, 1), np.array_split(self.squares, parts, 1), strict=True)
        products = list(self.workers.map(product, blocks))
        return np.hstack([value for value, _ in products]), np.hstack([variance for _, variance in products])
