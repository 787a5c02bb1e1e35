"""The probes' data for the normalisations."""

import dataclasses
import math
from collections.abc import Iterator, Mapping

from mdriver.core.tensor import DType
from mdriver.host_ref.lib.bounds import WORST_DRIFT
from mdriver.host_ref.lib.data import ZEROS, Distribution, Marks, SumLayout
from mdriver.host_ref.lib.probe_data import ProbeData
from mdriver.host_ref.lib.seams import marked, terms_told_apart

_FARTHEST, _NEAREST = 2**12, 8  # offsets, in half-widths of the data
_UNBIASED_SUM = 2**21  # half-widths; the last digit of a larger sum is too coarse for its terms to round at random
_MARKED = Distribution(0.75, 1)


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


def sparse_x(dtype: DType, layout: SumLayout) -> Iterator[ProbeData]:
    """About the mean, the zeros are terms too, and small enough to be lost whole."""
    if layout.length <= terms_told_apart(dtype):  # then the usual data shows a lost term as well
        return
    for data in sparse("x", dtype, layout, {"x2": ZEROS}):
        yield dataclasses.replace(data, terms=None, drift=WORST_DRIFT)
