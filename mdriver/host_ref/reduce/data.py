"""Data on which mistakes show at any length, for the first call and for the one on integers."""

import math
from dataclasses import dataclass, field, replace

from mdriver.base.integers import power_of_two_from
from mdriver.core.tensor import FP16, FP64
from mdriver.host_ref.lib.data import SMALLEST, Distribution, Rare
from mdriver.ops.reduce import Operation, Reduce

_FACTORS = 16  # of a product, on average, that are not ±1
MOST_FACTORS = 8 * _FACTORS
_CONTENDERS = 4  # for an extreme, on average


@dataclass(frozen=True)
class Data:
    x: Distribution
    typical: float = 1.0  # size of a result
    planted: dict[tuple[int, int], float] = field(default_factory=dict)  # by result and position
    quantum: float = 0.0  # if set, the sums are made to cancel to a few of these

    def old_y(self, alpha: float) -> Distribution:
        """Neither part of the blend dwarfs the other."""
        return Distribution(0.5, 1, either_sign=True, ladder=(min(self.typical * (abs(alpha) or 1), 2.0**13),))


def first_data(problem: Reduce) -> Data:
    terms, operation = problem.terms, problem.operation
    if operation.selects:
        return _extremes(problem)
    if operation is Operation.PRODUCT:  # no subset of the factors strays far from 1, whatever the order
        return Data(Distribution(1, 1, either_sign=True, rare=Rare(_FACTORS / terms, 0.7, 1.38)))
    typical = {Operation.MEAN: terms**-0.5, Operation.NORM1: terms / 2}.get(operation, terms**0.5)
    room = 2.0**13 / max(1, abs(problem.alpha)) if problem.dtype == FP16 else math.inf
    shrink = min(1.0, room / typical)
    if shrink >= 16 * SMALLEST:
        return Data(Distribution(-1, 1, ladder=(shrink,)), typical * shrink)
    # Smaller terms would be subnormal, so there are fewer.
    share = shrink * 2**10 if operation is Operation.NORM1 else (shrink * 2**10) ** 2
    return Data(Distribution(0, 0, rare=Rare(share, -1, 1), ladder=(2.0**-10,)), typical * shrink)


def _extremes(problem: Reduce) -> Data:
    """A few terms stand out, or in 16 bits every long row would have the same extreme. Positions get ties."""
    terms, last = problem.terms, problem.results - 1
    rare = Rare(min(0.5, _CONTENDERS / terms), -8, 2)
    x = Distribution(-32, -8, whole=problem.positions, rare=rare, ladder=(2.0**-3,))
    winners = [terms * 5 // 8, terms - 1] if problem.positions else []
    return _oriented(problem, x, {(last, position): 2.0 for position in winners})


def _oriented(problem: Reduce, x: Distribution, planted: dict[tuple[int, int], float]) -> Data:
    """From data for a maximum, before its scale is applied."""
    assert x.rare
    scale, shift = x.ladder[0] * (-1 if problem.operation is Operation.MIN else 1), 0.0
    if problem.operation is Operation.MAX_ABS:
        shift, scale = 1 - x.low, -scale
        rare = replace(x.rare, low=x.rare.low + shift, high=x.rare.high + shift)
        x = replace(x, low=1, high=x.high + shift, either_sign=True, rare=rare)
    return Data(replace(x, ladder=(scale,)), planted={at: (value + shift) * scale for at, value in planted.items()})


def integer_data(problem: Reduce, nans: bool) -> Data | None:
    """None where the first call leaves nothing hidden."""
    terms, operation, last = problem.terms, problem.operation, problem.results - 1
    if operation.selects:  # all on the losing side of 0, and full of ties
        rare = Rare(min(0.5, 2 * _CONTENDERS / terms), -4, -2)
        x = Distribution(-12, -4, whole=True, rare=rare, nan_share=nans * 0.4 / terms)
        return _oriented(problem, x, {(last, terms - 1): -2.0, **({(0, terms // 3): math.nan} if nans else {})})
    if operation is Operation.PRODUCT:  # any one factor decides the sign
        return Data(Distribution(-1, -1, whole=True)) if terms > _FACTORS else None
    if terms < (32 if problem.dtype.size == 2 else 1024):
        return None
    if operation in (Operation.SUM, Operation.MEAN):
        quantum = min(power_of_two_from(terms), 2**13) if operation is Operation.MEAN else 1
        x = Distribution(1, 3, either_sign=True, whole=True, ladder=(quantum,))
        return Data(x, quantum / terms if operation is Operation.MEAN else 1, quantum=quantum)
    # The terms of a norm cannot cancel, so only as many are ±1 as its type can tell apart.
    counted = min(0.25 / problem.dtype.epsilon, 2**40 if problem.dtype == FP64 else 2**18, terms)
    x = Distribution(0, 0, either_sign=True, whole=True, rare=Rare(counted / terms, 1, 1))
    corners = {(result, position): -1.0 for result in (0, last) for position in (0, terms - 1)}
    return Data(x, planted=corners)
