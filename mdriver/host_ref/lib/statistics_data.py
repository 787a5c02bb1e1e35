"""The probes' data for the normalisations."""

import dataclasses
import math
from collections.abc import Iterator, Mapping

from mdriver.core.allowance import Allowance
from mdriver.core.tensor import FP16, DType
from mdriver.host_ref.lib.bounds import WORST_DRIFT, Arithmetic
from mdriver.host_ref.lib.data import ZEROS, Distribution, Marks, SumLayout
from mdriver.host_ref.lib.probe_data import ProbeData, large, narrow_overflow
from mdriver.host_ref.lib.seams import marked, terms_told_apart

_FARTHEST, _NEAREST = 2**12, 8  # offsets, in half-widths of the data
_UNBIASED_SUM = 2**21  # half-widths; the last digit of a larger sum is too coarse for its terms to round at random
_TERM_OVER_ERROR = 8  # each marked term is at least so many times the error of its sum
_ABOUT_A_MARK = 2.0**-9  # a variance cancels if its pivot happens to be marked; a lost term costs 2^-5 or more
_LARGEST_IN_FP16 = 64  # of marked values, so that the sum of their squares fits
_MARKED = Distribution(0.75, 1)
# With this bias a ReLU keeps its slope, and with this dy a wrong mean shows in the gradients.
_BESIDE_SPARSE_X = {"x2": ZEROS, "bias": Distribution(0.25, 0.45), "dy": Distribution(-0.5, 1)}


def offset_data(dtype: DType, layout: SumLayout, chain: int) -> Iterator[ProbeData]:
    """For x, whose statistics are sums with this layout."""
    offset = min(_FARTHEST, _UNBIASED_SUM // max(1, chain), int(0.5 / dtype.epsilon))
    if offset < _NEAREST:
        yield ProbeData("x far from zero", inconclusive=f"with a chain of {chain} additions two passes err as much")
    else:
        yield ProbeData(f"x near {offset}", {"x": Distribution(offset - 1, offset + 1)})
    outlier = Marks(layout, _MARKED.times(min(2.0**14, math.sqrt(layout.length))), positions=(0,))
    x = Distribution(-0.5, 0.5, marks=outlier)
    yield ProbeData("x with an outlier as its first value", {"x": x}, drift=WORST_DRIFT)


def sparse(
    name: str, dtype: DType, layout: SumLayout, others: Mapping[str, Distribution] = {}, either_sign: bool = False
) -> Iterator[ProbeData]:
    """The input is zero but at the seams of its sums."""
    each = terms_told_apart(dtype)
    for distribution in marked(ZEROS, layout, dataclasses.replace(_MARKED, either_sign=either_sign), each):
        yield ProbeData(f"{name} that is zero but at ends and seams", {name: distribution, **others}, terms=each)


def sparse_x(dtype: DType, layout: SumLayout, chain: int, centred: bool = True) -> Iterator[ProbeData]:
    """About the mean, the zeros are terms too, and small enough to be lost whole. `offset_data` marks the first."""
    if layout.length <= terms_told_apart(dtype):  # then the usual data shows a lost term as well
        return
    each = min(terms_told_apart(dtype), int(1 / (_TERM_OVER_ERROR * Arithmetic(chain, WORST_DRIFT).unit)))
    if each < 1:
        yield ProbeData("sparse x", inconclusive=f"a chain of {chain} additions may err by a whole term")
        return
    size = min(math.sqrt(layout.length / each), _LARGEST_IN_FP16 if dtype == FP16 else math.inf)  # or eps would rule
    for x in marked(ZEROS, layout, _MARKED.times(size), each, pivoted=centred):
        what, inputs = "x that is zero but at ends and seams", {"x": x, **_BESIDE_SPARSE_X}
        yield ProbeData(what, inputs, drift=WORST_DRIFT, least_unit=_ABOUT_A_MARK)


def large_gradients(dtype: DType) -> ProbeData:
    """The usual x has so small a spread that dx is larger than dy."""
    dy, overflows_under = Distribution(-2, 2, scale=large(dtype)), narrow_overflow(dtype, Allowance.NARROW_SUMS)
    return ProbeData("dy whose gradients are beyond the range of fp16", {"dy": dy}, overflows_under=overflows_under)
