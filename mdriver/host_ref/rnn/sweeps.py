"""One direction of one layer, on some of the samples."""

import functools
import operator
from dataclasses import dataclass

from mdriver.host_ref.rnn.cells import CELLS, Backward, Cell, State
from mdriver.host_ref.rnn.estimate import Estimate, Matrix
from mdriver.host_ref.rnn.rows import Batch


@dataclass(frozen=True)
class Direction:
    cell: Cell
    gates: int
    reverse: bool
    wx: Matrix | None  # None where the input is skipped
    wh: Matrix
    biases: tuple[Estimate, Estimate] | None


class Sweep:
    """It runs forward when it is made."""

    def __init__(self, own: Direction, batch: Batch, u: Estimate, first: State, for_gradients: bool) -> None:
        self._own, self._tape = own, list[tuple[slice, Backward]]()
        a = u @ own.wx.transposed if own.wx else Estimate.joined([u] * own.gates, 1)
        a = a + own.biases[0] if own.biases else a
        shape = len(u.value), len(own.wh.values) // own.gates
        self.y, self.old_h, self.last = u.zeros(*shape), u.zeros(*shape), list(first)
        for rows in batch.steps[:: -1 if own.reverse else 1]:
            old = [state[: rows.stop - rows.start] for state in self.last]
            b = old[0] @ own.wh.transposed
            new, backward = own.cell(a[rows], b + own.biases[1] if own.biases else b, old)
            self.y[rows], self.old_h[rows], self.last = new[0], old[0], _with_alive(self.last, new)
            self._tape += [(rows, backward)] * for_gradients

    def backward(self, dy: Estimate, d: State) -> tuple[Estimate, Estimate, Estimate, State]:
        """From the gradients of y and of the last state: those of a, b, u and the first state."""
        own = self._own
        da, db = (dy.zeros(len(dy.value), len(own.wh.values)) for _ in "ab")
        while self._tape:
            rows, backward = self._tape.pop()
            dh, *others = (state[: rows.stop - rows.start] for state in d)
            dh = dh.carried_into(dy[rows]) if own.cell is CELLS["gru"] else dh + dy[rows]  # h is its memory
            da[rows], db[rows], direct = backward([dh, *others])
            dh = db[rows] @ own.wh
            d = _with_alive(d, [dh + direct[0] if 0 in direct else dh, *(direct[1] for _ in others)])
        return da, db, da @ own.wx if own.wx else functools.reduce(operator.add, da.split(own.gates)), d


def _with_alive(state: State, new: State) -> list[Estimate]:
    """The other samples keep theirs."""
    if (alive := len(new[0].value)) == len(state[0].value):
        return list(new)
    return [Estimate.joined([fresh, old[alive:]]) for fresh, old in zip(new, state, strict=True)]
