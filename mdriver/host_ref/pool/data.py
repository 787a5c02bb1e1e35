"""Pooling's input data. docs/ops/pool.md says what each choice exposes."""

import math
from collections.abc import Iterator, Mapping

from mdriver.core.allowance import Allowance
from mdriver.core.tensor import FP16
from mdriver.host_ref.lib import statistics_data
from mdriver.host_ref.lib.data import Distribution, Rare, SumLayout
from mdriver.host_ref.lib.probe_data import ProbeData, large, narrow_overflow, near_ties
from mdriver.host_ref.lib.seams import marked
from mdriver.ops.pool import Pool

_LARGE_WINDOW = 32  # cells; in a smaller one each decides some result of the usual data


def distributions(problem: Pool) -> Mapping[str, Distribution]:
    if problem.mode != "max":
        shares = problem.window_volume // max(1, problem.terms)  # dx is about so much smaller than dy
        return {"x": Distribution(-1, 1), "dy": Distribution(-1, 1, ladder=(min(max(1, shares), 256),))}
    # Twice as many levels as a window has cells, of which the top ones lie about zero.
    levels = min(max(8, 2 * math.prod(axis.most_cells for axis in problem.axes)), 2**19)
    x = Distribution(3 - levels, 3, whole=True, ladder=(0.1,))
    return {"x": x, "dy": Distribution(-1, 1), "mask": Distribution(0, min(problem.window_volume, 256), whole=True)}


def selects(problem: Pool) -> bool:
    return problem.mode == "max" and not problem.backward


def range_data(problem: Pool) -> Iterator[ProbeData]:
    """Negative and positive channels take turns."""
    source, dtype = problem.source, problem.dtype
    size = 2.0**120 if selects(problem) and dtype != FP16 else large(dtype)
    inner, channels = max(1, source.strides[1]), source.shape[1]
    values = Distribution(1, 2, inner=inner, channels=channels, ladder=(-size, size))
    mixed_signs = problem.backward and bool(source.gapped_strides)  # gaps put the turns out of step with the channels
    exceeds_the_result = (problem.mode != "max" or mixed_signs) and problem.terms > 1  # of a partial sum
    overflows_under = narrow_overflow(dtype, Allowance.NARROW_SUMS) * exceeds_the_result
    what = f"{source.name} of one sign in each channel, up to {2 * size:g} in size"
    yield ProbeData(what, {source.name: values}, drift=0.5, overflows_under=overflows_under)
    if selects(problem):
        yield ProbeData("x that is -inf", {"x": Distribution(-1, -1, scale=math.inf)})


def offset_data(problem: Pool) -> Iterator[ProbeData]:
    overlaps = any(axis.stride < axis.size and axis.windows > 1 for axis in problem.axes)
    if problem.mode != "max" and overlaps and problem.terms:  # it has none if every window lies in the padding
        name, outlier = problem.source.name, 2.0**20
        values = Distribution(-1, 1, rare=Rare(1 / (8 * problem.terms), outlier / 2, outlier), scale=2.0**-8)
        yield ProbeData(f"{name} with a few outliers", {name: values}, drift=0.5)


def terms_data(problem: Pool) -> Iterator[ProbeData]:
    source = problem.source
    if problem.terms <= _LARGE_WINDOW or source.gapped_strides:
        return
    images = source.shape[0] if source.memory_order[0] == 0 else 1
    planes = SumLayout.keeping(source, 1, images)
    if not selects(problem):
        yield from statistics_data.sparse(source.name, problem.dtype, planes)
        return
    for x in marked(Distribution(-1, 1), planes, Distribution(2, 4), each=1):
        yield ProbeData("x with one peak in each plane, at an end or a seam", {"x": x})


def fine_data(problem: Pool) -> Iterator[ProbeData]:
    if selects(problem):
        yield ProbeData("near ties", {"x": near_ties(problem.dtype)})
