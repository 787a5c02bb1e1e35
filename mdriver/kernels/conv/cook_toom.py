"""Winograd's convolution along one axis, and how much it magnifies rounding errors.

With n = outputs + taps - 1 points, the sum of y[o] w[f] x[o + f] over o and f equals that of (A y)[p] (G w)[p] (B x)[p]
over the points p. Each direction transforms two of the tensors, and finds the third by the transposed matrix.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

Matrix = tuple[tuple[float, ...], ...]

# By n: these and their negatives, 0 if n is even, and infinity. Of all multiples of 1/8, they magnify about the least.
_POINTS = {1: "", 4: "1", 5: "3/8 5/4", 6: "5/8 3/2", 7: "1/4 3/4 7/4", 8: "1/2 1 2", 9: "1/4 5/8 5/4 2"}


@dataclass(frozen=True)
class CookToom:
    """Each matrix has a row for each point."""

    of_y: Matrix  # A
    of_w: Matrix  # G
    of_x: Matrix  # B

    @property
    def points(self) -> int:
        return len(self.of_x)

    @property
    def outputs(self) -> int:
        return len(self.of_y[0])

    @functools.cached_property
    def variances_of_y(self) -> list[float]:
        return self._variances(self.of_y, self.of_w)

    @functools.cached_property
    def variances_of_w(self) -> list[float]:
        return self._variances(self.of_w, self.of_y)

    def _variances(self, result: Matrix, operand: Matrix) -> list[float]:
        """For each element of the result's patch: the squares of all that is added up to reach it, over those of the
        formula's own terms, on independent data."""
        products = [_squares(first) * _squares(second) for first, second in zip(operand, self.of_x, strict=True)]
        return [
            sum(entry**2 * product for entry, product in zip(column, products, strict=True)) / len(operand[0])
            for column in transposed(result)
        ]

    @functools.cached_property
    def largest_weight(self) -> float:
        """The most that the sizes of all products which hold one y[o] and one w[f] add up to, if no |x| exceeds 1."""
        sizes = [sum(map(abs, row)) for row in self.of_x]
        return max(
            sum(abs(a * g) * size for a, g, size in zip(y, w, sizes, strict=True))
            for y in transposed(self.of_y)
            for w in transposed(self.of_w)
        )


def algorithms(taps: int) -> list[CookToom]:
    """Those that save multiplications, or for a single tap the identity."""
    counts = (count for count in _POINTS if (count > taps > 1) or count == taps == 1)
    return [cook_toom(count, taps, tuple(_POINTS[count].split())) for count in counts]


def transposed(matrix: Matrix) -> Matrix:
    return tuple(zip(*matrix, strict=True))


@functools.cache
def cook_toom(count: int, taps: int, positive_points: tuple[str, ...]) -> CookToom:
    """A and G evaluate polynomials, and B holds Lagrange's. Their divisors go into G, so A and B are exact in fp32."""
    points = [Fraction(0)] * (count % 2 == 0)
    points += [sign * Fraction(text) for text in positive_points for sign in (1, -1)]
    others = [[other for other in points if other != point] for point in points]
    divisors = [math.prod(point - other for other in rest) for point, rest in zip(points, others, strict=True)]

    def powers(length: int, over: Sequence[Fraction | int]) -> Matrix:
        rows = (tuple(float(p**power / by) for power in range(length)) for p, by in zip(points, over, strict=True))
        return (*rows, (0.0,) * (length - 1) + (1.0,))

    of_x = (*((*_with_roots(rest), 0.0) for rest in others), _with_roots(points))
    return CookToom(powers(count - taps + 1, [1] * len(points)), powers(taps, divisors), of_x)


def _with_roots(roots: Sequence[Fraction]) -> tuple[float, ...]:
    """A polynomial's coefficients, the constant first."""
    coefficients = [Fraction(1)]
    for root in roots:
        shifted, kept = [Fraction(0), *coefficients], [*coefficients, Fraction(0)]
        coefficients = [high - root * low for high, low in zip(shifted, kept, strict=True)]
    return tuple(map(float, coefficients))


def _squares(row: Sequence[float]) -> float:
    return sum(entry**2 for entry in row)
