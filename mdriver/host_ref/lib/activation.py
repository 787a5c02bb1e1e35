"""The fused activations in float64, and how they pass on an error in their argument."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mdriver.core.allowance import Allowance
from mdriver.core.probe import Probe
from mdriver.host_ref.lib.bounds import ANY, ULP, admits_any
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.hazards import Hazards
from mdriver.host_ref.lib.reference import Reference
from mdriver.ops.lib.activation import Activation, Kind

_EVALUATION = 8 * ULP  # for exp, log and a few operations around them
WITH_EXP = (Kind.LOGISTIC, Kind.TANH, Kind.SOFTPLUS, Kind.ELU)


class Accuracy(NamedTuple):
    """Of an activation's own evaluation."""

    unit: float
    relative: bool  # it holds for results near zero too
    hazards: Hazards

    @classmethod
    def in_(cls, reference: Reference) -> "Accuracy":
        relative = reference.probe is Probe.FINE and not reference.allows(Allowance.ABSOLUTE_ERROR)
        return cls(_EVALUATION + reference.arithmetic(1).narrow_math, relative, reference.hazards)


def near_zero_results(act: Activation) -> tuple[float, float] | None:
    """The centre and the half-width of arguments whose results a careless formula loses."""
    if act.kind in (Kind.LOGISTIC, Kind.SOFTPLUS):
        return -10.0, 5.0
    return (0.0, 2.0**-10) if act.kind in WITH_EXP else None


def value(act: Activation, v: Array) -> Array:
    a, b = act.alpha, act.beta
    formulas: dict[Kind, Callable[[], Array]] = {
        Kind.IDENTITY: lambda: v,
        Kind.LOGISTIC: lambda: _logistic(v),
        Kind.TANH: lambda: b * np.tanh(a * v),
        Kind.RELU: lambda: np.maximum(v, 0),
        Kind.SOFTPLUS: lambda: np.maximum(v, 0) + np.log1p(np.exp(-np.abs(v))),  # logaddexp is not vectorised
        Kind.ABS: lambda: np.abs(v),
        Kind.POWER: lambda: _positive_power(a + b * v, act.gamma),
        Kind.CLIPPED_RELU: lambda: np.minimum(a, np.maximum(v, 0)),
        Kind.LEAKY_RELU: lambda: np.where(v > 0, v, a * v),
        Kind.ELU: lambda: np.where(v > 0, v, a * np.expm1(np.minimum(v, 0))),
        Kind.CLAMP: lambda: np.maximum(a, np.minimum(b, v)),
    }
    return formulas[act.kind]()


def argument(act: Activation, y: Array) -> Array:
    """One at which the activation has the value y, if there is any."""
    a, b = np.float64(act.alpha), np.float64(act.beta)
    inverses: dict[Kind, Callable[[], Array]] = {
        Kind.LOGISTIC: lambda: np.log(y) - np.log1p(-y),
        Kind.TANH: lambda: np.arctanh(y / b) / a,
        Kind.SOFTPLUS: lambda: y + np.log(-np.expm1(-y)),
        Kind.POWER: lambda: (y ** (1 / np.float64(act.gamma)) - a) / b,
        Kind.LEAKY_RELU: lambda: np.where(y > 0, y, y / a),
        Kind.ELU: lambda: np.where(y > 0, y, np.log1p(y / a)),
    }
    return inverses.get(act.kind, lambda: y)()


def slope(act: Activation, v: Array) -> Array:
    a, b = act.alpha, act.beta
    formulas: dict[Kind, Callable[[], Array]] = {
        Kind.IDENTITY: lambda: np.ones_like(v),
        Kind.LOGISTIC: lambda: _logistic(v) * _logistic(-v),
        Kind.TANH: lambda: a * b / np.cosh(a * v) ** 2,
        Kind.RELU: lambda: 1.0 * (v > 0),
        Kind.SOFTPLUS: lambda: _logistic(v),
        Kind.ABS: lambda: np.where(v > 0, 1.0, -1.0),
        Kind.POWER: lambda: act.gamma * b * _positive_power(a + b * v, act.gamma - 1),
        Kind.CLIPPED_RELU: lambda: 1.0 * ((v > 0) & (v <= a)),
        Kind.LEAKY_RELU: lambda: np.where(v > 0, 1.0, a),
        Kind.ELU: lambda: np.where(v > 0, 1.0, a * np.exp(np.minimum(v, 0))),
        Kind.CLAMP: lambda: 1.0 * ((v > a) & (v <= b)),
    }
    return formulas[act.kind]()


def value_and_error(act: Activation, v: Array, v_error: Array, accuracy: Accuracy) -> tuple[Array, Array]:
    if not act:
        return v, v_error
    y, error = _with_error(value, act, v, v_error, accuracy)
    if act.kind == Kind.POWER:
        accuracy.hazards.either("the power's base", act.alpha + act.beta * v)
    elif act.kind == Kind.TANH and accuracy.relative:
        accuracy.hazards.underflow("the argument of tanh", act.alpha * v)
    if act.kind == Kind.POWER and act.gamma < 0:
        error[near_kink(act, v, v_error)] = ANY  # beside a pole any value is honest
    if not accuracy.relative:
        error += accuracy.unit * {Kind.TANH: abs(act.beta)}.get(act.kind, _cancelling(act))
    return y, error


def slope_and_error(act: Activation, v: Array, v_error: Array, accuracy: Accuracy) -> tuple[Array, Array]:
    """The error is meaningless where `near_kink` holds."""
    derivative, error = _with_error(slope, act, v, v_error, accuracy)
    _note_slope_hazards(act, v, accuracy.hazards)
    if act.kind in (Kind.LOGISTIC, Kind.TANH):  # the slope's peak may lie between the ends of v's interval
        error = error + (np.abs(v) < v_error) * np.abs(slope(act, np.zeros(())) - derivative)
    return derivative, error + accuracy.unit * {Kind.TANH: abs(act.alpha * act.beta)}.get(act.kind, _cancelling(act))


def kinks(act: Activation) -> tuple[float, ...]:
    """Where the slope jumps."""
    if act.kind == Kind.POWER:
        return (-act.alpha / act.beta,) if act.beta else ()
    if act.kind in (Kind.RELU, Kind.ABS, Kind.LEAKY_RELU, Kind.ELU):
        return (0.0,)
    return {Kind.CLIPPED_RELU: (0.0, act.alpha), Kind.CLAMP: (act.alpha, act.beta)}.get(act.kind, ())


def why_steep(act: Activation) -> str | None:
    """A jump, a pole or a large slope magnifies the rounding of the argument."""
    if act.kind == Kind.POWER and not 1 <= act.gamma <= 10:
        return "power activation with gamma below 1 or above 10"
    return "tanh activation with alpha beyond 10" if act.kind == Kind.TANH and abs(act.alpha) > 10 else None


def near_kink(act: Activation, v: Array, v_error: Array) -> Array:
    """Where honest rounding can put v on either side of a kink."""
    near = np.zeros_like(v, dtype=bool)
    for kink in kinks(act):
        near |= np.abs(v - kink) <= v_error + _EVALUATION * abs(kink)
    return near


def _with_error(
    function: Callable[[Activation, Array], Array], act: Activation, v: Array, v_error: Array, accuracy: Accuracy
) -> tuple[Array, Array]:
    """The function at v, and the most that it moves over v's interval or by its own rounding."""
    result = function(act, v)
    own_error = accuracy.unit * np.abs(result)
    if act.kind == Kind.POWER:  # its base is rounded too, and exp(gamma log base) errs in proportion to its argument
        v_error = v_error + accuracy.unit * sum(map(abs, kinks(act)))
        own_error *= 1 + abs(act.gamma) + np.abs(np.log(np.abs(result), out=np.zeros_like(result), where=result != 0))
    elif accuracy.relative:  # so does any exp
        v_error = v_error + accuracy.unit / 2 * np.abs(v)
    ends = [function(act, end) for end in (v - v_error, v + v_error)] if v_error.any() else [result]
    error = functools.reduce(np.maximum, (np.abs(end - result) for end in ends)) + own_error
    if (infinite := np.isinf(v)).any():  # a parameter of 0 times infinity, or pow's special cases, may go either way
        error[infinite] = np.where(np.isnan(result) | (act.kind == Kind.POWER), ANY, own_error)[infinite]
    if v_error.ndim and (unbounded := admits_any(v_error)).any():
        error[unbounded] = ANY
    if act.kind == Kind.POWER and not act.gamma:
        error[np.isnan(v)] = ANY
    return result, error


def _note_slope_hazards(act: Activation, v: Array, hazards: Hazards) -> None:
    if act.kind == Kind.TANH:
        hazards.overflow("a factor of the slope", act.alpha * max(2, abs(act.beta)))
        hazards.underflow("a factor of the slope", act.alpha * act.beta)
    elif act.kind == Kind.POWER:
        base = act.alpha + act.beta * v
        hazards.either("the power's base", base)
        hazards.either("a factor of the slope", act.gamma * act.beta)
        note = hazards.either if act.gamma < 1 else hazards.overflow  # else the slope underflows along with it
        note("a factor of the slope", _positive_power(base, act.gamma - 1))


def _cancelling(act: Activation) -> float:
    """The size of the terms that cancel in the textbook formulas, such as y(1 - y) or exp(v) - 1."""
    return {Kind.LOGISTIC: 1.0, Kind.SOFTPLUS: 1.0, Kind.ELU: abs(act.alpha)}.get(act.kind, 0.0)


def _logistic(v: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-v)))


def _positive_power(base: Array, exponent: float) -> Array:
    return np.asarray(np.power(base, exponent, out=np.zeros_like(base), where=~(base <= 0)))  # NaN stays
