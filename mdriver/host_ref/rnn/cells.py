"""One step of each kind of cell. It takes a = Wx u + bx, b = Wh h + bh and the state, and gives the new state."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from mdriver.host_ref.rnn.estimate import Estimate

State = Sequence[Estimate]  # h, and in an LSTM c


class Gradients(NamedTuple):
    da: Estimate
    db: Estimate
    direct: Mapping[int, Estimate] = {}  # the parts of the old state's gradient that do not pass through Wh


Backward = Callable[[State], Gradients]  # takes the gradient of the new state
Cell = Callable[[Estimate, Estimate, State], tuple[State, Backward]]


def _relu(a: Estimate, b: Estimate, old: State) -> tuple[State, Backward]:
    total = a + b
    return [total.relu()], lambda d: Gradients(da := d[0] * total.relu_slope(), da)


def _tanh(a: Estimate, b: Estimate, old: State) -> tuple[State, Backward]:
    h = (a + b).tanh()
    return [h], lambda d: Gradients(da := d[0] * h.tanh_slope(), da)


def _lstm(a: Estimate, b: Estimate, old: State) -> tuple[State, Backward]:
    total, width = a + b, old[0].value.shape[1]
    gates, g = total[:, :-width].logistic(), total[:, -width:].tanh()
    (i, f, o), old_c = gates.split(3), old[1]
    c = (f * old_c).carried_into(i * g)
    squashed = c.tanh()

    def backward(d: State) -> Gradients:
        dc = d[1].carried_into(d[0] * o * squashed.tanh_slope())
        of_gates = Estimate.joined([dc * g, dc * old_c, d[0] * squashed], 1) * gates.logistic_slope()
        da = Estimate.joined([of_gates, dc * i * g.tanh_slope()], 1)
        return Gradients(da, da, {1: dc * f})

    return [o * squashed, c], backward


def _gru(a: Estimate, b: Estimate, old: State) -> tuple[State, Backward]:
    (old_h,), width = old, old[0].value.shape[1]
    gates, b_n = (a[:, :-width] + b[:, :-width]).logistic(), b[:, -width:]
    z, r = gates.split(2)
    n = (a[:, -width:] + r * b_n).tanh()

    def backward(d: State) -> Gradients:
        through_z = d[0] * z
        da_n = d[0] * (1 - z) * n.tanh_slope()
        of_gates = Estimate.joined([d[0] * (old_h - n), da_n * b_n], 1) * gates.logistic_slope()
        return Gradients(Estimate.joined([of_gates, da_n], 1), Estimate.joined([of_gates, da_n * r], 1), {0: through_z})

    return [(z * old_h).carried_into((1 - z) * n)], backward


CELLS: Mapping[str, Cell] = {"relu": _relu, "tanh": _tanh, "lstm": _lstm, "gru": _gru}
