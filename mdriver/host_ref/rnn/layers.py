"""A whole pass, layer by layer. The samples are independent, so threads share them out."""

import functools
import itertools
import operator
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mdriver.base.integers import ceil_div
from mdriver.core.allowance import Allowance, Allowances
from mdriver.core.problem import outputs_of
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.workers import Workers
from mdriver.host_ref.rnn.cells import CELLS
from mdriver.host_ref.rnn.estimate import Estimate, Matrix, Precision
from mdriver.host_ref.rnn.rows import Batch
from mdriver.host_ref.rnn.sweeps import Direction, Sweep
from mdriver.ops.lib.network import Network

_FEWEST_UNITS = 8192  # of a batch at one step, below which Python's own time dominates
_FUNCTION_ERROR, _HARDWARE_TANH_ERROR = 2.0**-23, 2.0**-17
_LINES = 256  # of dw at a time


class _Terms(NamedTuple):
    """Of one direction's dw, with a row for each step of each sample."""

    da: Estimate
    db: Estimate
    u: Estimate
    old_h: Estimate


class Pass:
    """Sequences are two-dimensional here, whatever their layout. Only the samples of these `ranks` are computed."""

    def __init__(
        self, network: Network, inputs: Mapping[str, Array], ranks: Array, allowed: Allowances, workers: Workers
    ) -> None:
        self._network, self._inputs, self._workers = network, inputs, workers
        narrow_sums = network.dtype.size == 2 and Allowance.NARROW_SUMS in allowed
        function_error = _HARDWARE_TANH_ERROR if Allowance.ABSOLUTE_ERROR in allowed else _FUNCTION_ERROR
        self._precision = Precision(network.dtype, 1 - network.layers**-0.5, function_error, narrow_sums)
        count = min(ceil_div(workers.count, network.directions), ceil_div(len(ranks) * network.width, _FEWEST_UNITS))
        self._batches = [Batch.of(network, some) for some in np.array_split(ranks, min(count, len(ranks)))]
        self._outputs: dict[str, Estimate] = {}
        self.largest = 0.0  # of the finite values between the layers

    def outputs(self, masks: Sequence[Array]) -> dict[str, Estimate]:
        """`masks` are the factors between the layers, if there is dropout. Backward runs each layer forward again."""
        network = self._network
        shapes = {t.name: (t.count // t.shape[-1], t.shape[-1]) for t in outputs_of(network)}
        self._outputs = {name: self._exact(np.zeros(shape)) for name, shape in shapes.items()}

        def dropped(values: list[Estimate], layer: int) -> list[Estimate]:
            pairs = zip(values, self._batches, strict=True)
            values = [own.scaled(masks[layer][batch.packed_rows]) for own, batch in pairs] if masks else values
            self.largest = max(self.largest, *(np.fmax.reduce(np.abs(own.value), None, initial=0) for own in values))
            return values

        inputs = [self._rows_of("x")]
        for layer in range(network.layers - 1):
            inputs.append(dropped(self._layer(layer, inputs[-1]), layer))
        if not network.backward:
            self._keep_rows("y", self._layer(network.layers - 1, inputs[-1]))
            return self._outputs
        gradient = self._rows_of("dy")
        for layer in reversed(range(network.layers)):
            gradient = self._layer(layer, inputs.pop(), gradient)
            gradient = dropped(gradient, layer - 1) if layer else gradient
        self._keep_rows("dx", gradient)
        return self._outputs

    def _layer(self, layer: int, inputs: Sequence[Estimate], dy: Sequence[Estimate] = ()) -> list[Estimate]:
        """For each batch its output or, given that one's gradient, the gradient of its input."""
        network, count = self._network, self._network.directions
        directions = list(self._workers.map(functools.partial(self._direction, layer), range(count)))

        def sweep(task: tuple[int, int]) -> tuple[Estimate, _Terms | None]:
            (number, direction), batch = task, self._batches[task[0]]
            rows = (layer * count + direction) * network.samples + batch.samples
            first = [self._exact(self._inputs[f"{letter}x"][rows]) for letter in network.states]
            swept = Sweep(directions[direction], batch, inputs[number], first, bool(dy))
            if not dy:
                self._keep_states("{}y", rows, swept.last)
                return swept.y, None
            last = [self._exact(self._inputs[f"d{letter}y"][rows]) for letter in network.states]
            da, db, du, of_first = swept.backward(dy[number].split(count)[direction], last)
            self._keep_states("d{}x", rows, of_first)
            return du, _Terms(da, db, inputs[number], swept.old_h) if "dw" in self._outputs else None

        tasks = list(itertools.product(range(len(self._batches)), range(count)))
        results, terms = zip(*self._workers.map(sweep, tasks) if len(tasks) > 1 else map(sweep, tasks), strict=True)
        for direction in range(count if terms[0] else 0):
            self._keep_weights(
                layer, direction, _Terms(*map(Estimate.joined, zip(*terms[direction::count], strict=True)))
            )
        pairs = (results[first : first + count] for first in range(0, len(results), count))
        return [functools.reduce(operator.add, pair) if dy else Estimate.joined(pair, 1) for pair in pairs]

    def _parts(self, flat: Array, layer: int, direction: int) -> list[Array]:
        """Of w or dw: Wx, Wh, bx and bh, with a row for each gate of each unit."""
        network = self._network
        lines = network.gates * network.width
        return [
            flat[0, part.start : part.stop].reshape(network.directions, lines, -1)[direction]
            for part in network.weights[layer]
        ]

    def _direction(self, layer: int, direction: int) -> Direction:
        network, (wx, wh, bx, bh) = self._network, self._parts(self._inputs["w"], layer, direction)
        biases = (self._exact(bx.T), self._exact(bh.T)) if network.biased else None
        matrices = Matrix.of(wx, self._workers) if wx.size else None, Matrix.of(wh, self._workers)
        return Direction(CELLS[network.mode], network.gates, direction == 1, *matrices, biases)

    def _keep_weights(self, layer: int, direction: int, terms: _Terms) -> None:
        dw, ones = self._outputs["dw"], self._exact(np.ones((len(terms.u.value), 1)))
        parts = zip(self._parts(dw.value, layer, direction), self._parts(dw.variance, layer, direction), strict=True)
        factors = (terms.da, terms.u), (terms.db, terms.old_h), (terms.da, ones), (terms.db, ones)
        sums = [
            (Estimate(*part, self._precision), *own) for part, own in zip(parts, factors, strict=True) if part[0].size
        ]

        def add_up(lines: slice) -> None:
            for target, gradient, other in sums:
                target[lines] = gradient[:, lines].outer_sum(other)

        self._workers.run(add_up, (slice(at, at + _LINES) for at in range(0, terms.da.value.shape[1], _LINES)))

    def _exact(self, values: Array) -> Estimate:
        return Estimate.exact(values, self._precision)

    def _rows_of(self, name: str) -> list[Estimate]:
        return [self._exact(self._inputs[name][batch.stored_rows]) for batch in self._batches]

    def _keep_rows(self, name: str, values: Sequence[Estimate]) -> None:
        for batch, own in zip(self._batches, values, strict=True) if name in self._outputs else ():
            self._outputs[name][batch.stored_rows] = own

    def _keep_states(self, pattern: str, rows: Array, state: Sequence[Estimate]) -> None:
        for name, own in zip(map(pattern.format, self._network.states), state, strict=True):
            if name in self._outputs:
                self._outputs[name][rows] = own
