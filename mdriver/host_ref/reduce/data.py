"""Data on which mistakes show at any length. docs/ops/reduce.md says what each choice exposes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from mdriver.base.integers import ceil_div, power_of_two_from
from mdriver.core.allowance import Allowance
from mdriver.core.tensor import FP16, FP64
from mdriver.host_ref.lib.bounds import WORST_DRIFT, shrinking
from mdriver.host_ref.lib.data import SMALLEST, ZEROS, Distribution, Rare
from mdriver.host_ref.lib.probe_data import ProbeData, large, narrow_overflow, near_ties
from mdriver.host_ref.lib.seams import MOST_CALLS, seams
from mdriver.host_ref.reduce.bands import offset_of
from mdriver.ops.lib.reduction import Operation, Reduction

_FACTORS = 16  # of a product, on average, that are not ±1
MOST_FACTORS = 8 * _FACTORS
_CONTENDERS = 4  # for an extreme, on average
_SPARSE = 16  # terms of a sum
_SIGNED = (Operation.SUM, Operation.MEAN)

Planted = Mapping[tuple[int, int], float]  # by result and position


def _data(
    problem: Reduction, what: str, x: Distribution, typical: float = 1.0, planted: Planted | None = None, **facts: Any
) -> ProbeData:
    """`typical` is the size of a result. The old y is as large, so that neither part of the blend dwarfs the other."""
    size = min(typical * (abs(problem.alpha) or 1), 2.0**13)
    old_y = Distribution(0.5, 1, either_sign=True, ladder=(size,), scale=shrinking(problem.beta * size))
    in_x = {offset_of(problem.merged_axes, *place): value for place, value in (planted or {}).items()}
    return ProbeData(what, {"x": x, "old_y": old_y}, {"x": in_x} if in_x else {}, **facts)


def usual(problem: Reduction) -> ProbeData:
    terms, operation, what = problem.terms, problem.operation, "the usual data"
    if operation.selects:
        # A few terms stand out, or in 16 bits every long row would have the same extreme. Positions get ties.
        rare = Rare(min(0.5, _CONTENDERS / terms), -8, 2)
        x = Distribution(-32, -8, whole=problem.positions, rare=rare, ladder=(2.0**-3,))
        winners = [terms * 5 // 8, terms - 1] if problem.positions else []
        return _oriented(problem, what, x, {(problem.results - 1, position): 2.0 for position in winners})
    if operation is Operation.PRODUCT:  # no subset of the factors strays far from 1, whatever the order
        return _data(problem, what, Distribution(1, 1, either_sign=True, rare=Rare(_FACTORS / terms, 0.7, 1.38)))
    typical = {Operation.MEAN: terms**-0.5, Operation.NORM1: terms / 2}.get(operation, terms**0.5)
    room = 2.0 ** (13 if problem.dtype == FP16 else 125) / max(1, abs(problem.alpha))
    shrink = min(1.0, room / typical)
    if shrink >= 16 * SMALLEST:
        return _data(problem, what, Distribution(-1, 1, ladder=(shrink,)), typical * shrink)
    # Smaller terms would be subnormal, so there are fewer.
    share = shrink * 2**10 if operation is Operation.NORM1 else (shrink * 2**10) ** 2
    return _data(problem, what, Distribution(0, 0, rare=Rare(share, -1, 1), ladder=(2.0**-10,)), typical * shrink)


def _oriented(problem: Reduction, what: str, x: Distribution, planted: Planted, **facts: Any) -> ProbeData:
    """From data for a maximum, before its scale is applied."""
    scale, shift = x.ladder[0] * (-1 if problem.operation is Operation.MIN else 1), 0.0
    if problem.operation is Operation.MAX_ABS:
        shift, scale = 1 - x.low, -scale
        rare = x.rare and replace(x.rare, low=x.rare.low + shift, high=x.rare.high + shift)
        x = replace(x, low=1, high=x.high + shift, either_sign=True, rare=rare)
    oriented = {at: (value + shift) * scale for at, value in planted.items()}
    return _data(problem, what, replace(x, ladder=(scale,)), planted=oriented, **facts)


def precision_data(problem: Reduction) -> Iterator[ProbeData]:
    if not problem.operation.selects and problem.operation is not Operation.PRODUCT and problem.terms > 4 * _SPARSE:
        x = Distribution(0, 0, either_sign=True, rare=Rare(4 / problem.terms, 0.5, 1))
        yield _data(problem, "a few terms with full mantissas", x, terms=4 * _SPARSE)


def range_data(problem: Reduction) -> Iterator[ProbeData]:
    dtype, operation = problem.dtype, problem.operation
    if operation.selects:
        size = 2.0**120 if dtype != FP16 and not problem.blends else large(dtype)
        yield _oriented(problem, f"x up to {2 * size:g} on the losing side", Distribution(-2, -1, scale=size), {})
        if operation is not Operation.MAX_ABS and not problem.blends:
            yield _oriented(problem, "x that is infinite on the losing side", Distribution(-1, -1, scale=math.inf), {})
        return
    size = large(dtype)
    overflows_under = narrow_overflow(dtype, Allowance.NARROW_SUMS) * (operation is not Operation.SUM or problem.blends)
    if operation is Operation.PRODUCT:
        x, factors = Distribution(1, 1, either_sign=True), {(0, 0): size, (0, problem.terms - 1): size}
        yield _data(problem, f"factors of {size:g}", x, planted=factors, overflows_under=overflows_under)
        return
    facts: dict[str, Any] = {"drift": WORST_DRIFT, "overflows_under": overflows_under}
    yield _data(problem, f"x of one sign, up to {2 * size:g}", Distribution(0.25, 2, scale=size), **facts)
    if operation is Operation.NORM2 and dtype == FP16:
        x = Distribution(-1, 1, rare=Rare(min(1, _CONTENDERS / problem.terms), 512, 4096))
        yield _data(problem, "x whose squares overflow, though its norm does not", x, **facts)


def fine_data(problem: Reduction) -> Iterator[ProbeData]:
    if problem.operation.selects:
        yield _data(problem, "near ties", near_ties(problem.dtype, levels=min(problem.terms, 64)))


def terms_data(problem: Reduction) -> Iterator[ProbeData]:
    yield from _integers(problem)
    positions, results = seams(problem.terms), problem.results
    if problem.operation.selects:
        for first in range(0, len(positions), results)[:MOST_CALLS]:
            winners = dict.fromkeys(enumerate(positions[first:][:results]), 2.0)
            yield _oriented(problem, "x with one winner, at an end or a seam", Distribution(-2, 0), winners)
    elif problem.operation is not Operation.PRODUCT:
        # Norms count their terms, and a root halves what a lost one changes.
        each, size = (_SPARSE, min(power_of_two_from(problem.terms), 2**8)) if problem.operation in _SIGNED else (4, 1)
        for call in range(min(MOST_CALLS, ceil_div(len(positions), each * results))):
            own = positions[call * each * results :][: each * results]
            planted = {(results - 1 - number // each, position): float(size) for number, position in enumerate(own)}
            yield _data(
                problem,
                "x that is zero but at ends and seams",
                ZEROS,
                planted=planted,
                terms=each,
                exact=problem.operation in _SIGNED,
            )


def _integers(problem: Reduction) -> Iterator[ProbeData]:
    """None where the usual data leaves nothing hidden."""
    terms, operation, last = problem.terms, problem.operation, problem.results - 1
    what, facts = "small integers", {"exact": True, "complete": True}
    if operation.selects:  # all on the losing side of 0, and full of ties
        rare = Rare(min(0.5, 2 * _CONTENDERS / terms), -4, -2)
        x = Distribution(-12, -4, whole=True, rare=rare, nan_share=0.4 / terms)
        yield _oriented(problem, f"{what} and NaN", x, {(last, terms - 1): -2.0, (0, terms // 3): math.nan}, **facts)
    elif operation is Operation.PRODUCT:  # any one factor decides the sign
        if terms > _FACTORS:
            yield _data(problem, what, Distribution(-1, -1, whole=True), exact=True, complete=True, terms=1)
    elif terms < (32 if problem.dtype.size == 2 else 1024):
        return
    elif operation in _SIGNED:
        quantum = min(power_of_two_from(terms), 2**13) if operation is Operation.MEAN else 1
        x = Distribution(1, 3, either_sign=True, whole=True, ladder=(quantum,))
        typical = quantum / terms if operation is Operation.MEAN else 1
        overflows_under = narrow_overflow(problem.dtype, Allowance.NARROW_SUMS) * (quantum > 1)
        yield _data(problem, what, x, typical, {}, quantum=quantum, overflows_under=overflows_under, **facts)
    else:  # the terms of a norm cannot cancel, so only as many are ±1 as its type can tell apart
        counted = min(0.25 / problem.dtype.epsilon, 2**40 if problem.dtype == FP64 else 2**18, terms)
        x = Distribution(0, 0, either_sign=True, whole=True, rare=Rare(counted / terms, 1, 1))
        corners = {(result, position): -1.0 for result in (0, last) for position in (0, terms - 1)}
        yield _data(problem, what, x, 1.0, corners, **facts)
