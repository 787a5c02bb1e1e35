"""Arithmetic that someone may intend, and that fails unless it is allowed. docs/verification.md has the bounds."""

from collections.abc import Iterable

from mdriver.base.status import StrEnum
from mdriver.core.names import members_named


class Allowance(StrEnum):
    """Where several would admit a result, the first is named."""

    SATURATION = "saturation"
    TRUNCATION = "truncation"
    LOOSE_NAN = "loose-nan"
    ABSOLUTE_ERROR = "absolute-error"
    OVERFLOWING_EXP = "overflowing-exp"
    ONE_PASS_VARIANCE = "one-pass-variance"
    NARROW_SUMS = "narrow-sums"
    NARROW_MATH = "narrow-math"
    WINOGRAD = "winograd"
    HIDDEN_MASK = "hidden-mask"

    @property
    def admits(self) -> str:
        return _ADMITS[self]


_ADMITS = {
    Allowance.SATURATION: "overflow clamped to the largest finite value",
    Allowance.TRUNCATION: "stores that round toward zero",
    Allowance.LOOSE_NAN: "any result near a NaN or an infinity",
    Allowance.ABSOLUTE_ERROR: "activations that are accurate only absolutely near a zero result",
    Allowance.OVERFLOWING_EXP: "a loss whose exponential overflows fp32, as that of log(1 + exp(v)) does",
    Allowance.ONE_PASS_VARIANCE: "a variance from E[x^2] - mean^2, and running window sums",
    Allowance.NARROW_SUMS: "partial sums rounded to the output's type",
    Allowance.NARROW_MATH: "intermediate values in the tensors' 16-bit type",
    Allowance.WINOGRAD: "the magnified rounding of a transform",
    Allowance.HIDDEN_MASK: "dropout between a network's layers by another generator, which only statistics can judge",
}

Allowances = tuple[Allowance, ...]  # in the order above


def allowances_named(names: str | Iterable[str]) -> Allowances:
    return members_named(Allowance, "allowance", names)
