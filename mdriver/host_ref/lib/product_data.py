"""The probes' data for sums of products."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from mdriver.core.allowance import Allowance
from mdriver.core.tensor import BF16, FP16, FP32, DType
from mdriver.host_ref.lib.bounds import TRUNCATING_DRIFT
from mdriver.host_ref.lib.data import ZEROS, Distribution, SumLayout
from mdriver.host_ref.lib.probe_data import ProbeData, narrow_overflow
from mdriver.host_ref.lib.products import SMALL_INTEGERS
from mdriver.host_ref.lib.seams import marked

_NEAR_ONE = Distribution(0.75, 1, either_sign=True)
_SIGNS = Distribution(1, 1, either_sign=True)
_OVERFLOWING = 2.0**18  # results in fp16
_SPARSE_INTEGERS = 16  # terms: no partial sum exceeds 64, so all are exact in bf16


@dataclass(frozen=True)
class Products:
    """Each result is alpha times a sum of `terms` products of the operands. `layout` is that of the last operand."""

    operands: tuple[str, ...]
    layout: SumLayout
    dtype: DType
    terms: int
    alpha: float

    def _inputs(self, others: Distribution, last: Distribution) -> dict[str, Distribution]:
        return {**dict.fromkeys(self.operands, others), self.operands[-1]: last}

    def precision_data(self) -> Iterator[ProbeData]:
        """Two terms leave the sum nothing to round, and where they cancel even a 16-bit result shows their digits."""
        last = next(marked(ZEROS, self.layout, _NEAR_ONE, each=2))
        yield ProbeData("sums of two terms with full mantissas", self._inputs(_NEAR_ONE, last), terms=2)

    def range_data(self, usual: Mapping[str, Distribution]) -> Iterator[ProbeData]:
        if self.dtype in (FP32, BF16):
            inputs = {name: usual[name].times(2.0**24) for name in self.operands}
            yield ProbeData("operands beyond the range of fp16", inputs)
        if self.dtype == FP16 and self.alpha:
            term = _OVERFLOWING / abs(self.alpha) / self.terms
            size = min(max(term ** (1 / len(self.operands)), 2.0**-10), 2.0**15)
            positive = Distribution(0.5, 1.5, scale=size)
            last = replace(positive, inner=self.layout.inner, channels=self.layout.sums, ladder=(1, -1, 1 / 16))
            inputs = self._inputs(positive, last)
            overflows_under = narrow_overflow(
                FP16, Allowance.WINOGRAD, *[Allowance.NARROW_SUMS] * (abs(self.alpha) < 1)
            )
            what = "terms of one sign, many of whose sums overflow"
            yield ProbeData(what, inputs, drift=TRUNCATING_DRIFT, overflows_under=overflows_under)

    def sparse_integers(self, complete: bool) -> Iterator[ProbeData]:
        """With `complete` the first call is checked as thoroughly as the usual data was."""
        for last in marked(ZEROS, self.layout, SMALL_INTEGERS, _SPARSE_INTEGERS):
            what, inputs = "integers that are zero but at ends and seams", self._inputs(SMALL_INTEGERS, last)
            yield ProbeData(what, inputs, terms=_SPARSE_INTEGERS, exact=True, quantum=1, complete=complete)
            complete = False

    def thinned_signs(self) -> ProbeData:
        """For narrow sums, which round dense integers. A partial sum leaves the exact range only at 11 deviations."""
        terms = min(self.terms, int(4 / self.dtype.epsilon))
        inputs = self._inputs(_SIGNS, replace(_SIGNS, zero_share=1 - terms / self.terms))
        return ProbeData(
            "ones of either sign",
            inputs,
            complete=True,
            only_under=Allowance.NARROW_SUMS,
            terms=terms,
            exact=True,
            quantum=1,
        )

    def sparse_terms(self) -> Iterator[ProbeData]:
        """For a result that is not exact even on integers."""
        for last in marked(ZEROS, self.layout, _NEAR_ONE, each=4):
            yield ProbeData("terms that are zero but at ends and seams", self._inputs(_NEAR_ONE, last), terms=4)

    @property
    def rounds_integers(self) -> bool:
        """Whether the result's type is too short for dense sums of them, so that a checksum allows for rounding."""
        return 10 * math.sqrt(self.terms) * self.dtype.epsilon > 2
