"""Intermediate values that leave the range of a kernel's arithmetic, or of the bound.

Whether a kernel meets them depends on the order of its operations. So a right result still passes, but a wrong one
that they explain is no fault of the kernel, and the problem is refused.
"""

from dataclasses import dataclass, field

import numpy as np

from mdriver.core.tensor import FP32, DType
from mdriver.host_ref.lib.data import Array

_MARGIN = 1 - 2.0**-20  # a few roundings may take a value over the end


@dataclass
class Hazards:
    """Of one call, gathered from any thread."""

    dtype: DType = FP32
    _causes: dict[str, bool] = field(default_factory=dict)  # and whether each can leave a result finite

    def overflow(self, what: str, values: Array | float, *, silent: bool = False) -> None:
        """It is `silent` if the infinity may vanish again, as in a divisor. Infinite values come from the inputs."""
        sizes, limit = np.abs(values), _MARGIN * self.dtype.largest
        if not sizes.max(initial=0) <= limit and ((sizes > limit) & (sizes < np.inf)).any():
            self._causes[f"{what} can be too large to be computed in {self.dtype.name}"] = silent

    def underflow(self, what: str, values: Array | float) -> None:
        sizes, limit = np.abs(values), self.dtype.smallest_normal
        if not sizes.min(initial=limit) >= limit and ((sizes < limit) & (sizes > 0)).any():
            self._causes[f"{what} can be too small to be computed in {self.dtype.name}"] = True

    def note(self, cause: str) -> None:
        """Of any wrong result."""
        self._causes[cause] = True

    def either(self, what: str, values: Array | float) -> None:
        self.overflow(what, values, silent=True)
        self.underflow(what, values)

    def explanation(self, finite: bool) -> str | None:
        """Of wrong results, of which some are `finite` or none is."""
        return min((cause for cause, silent in self._causes.items() if silent or not finite), default=None)
