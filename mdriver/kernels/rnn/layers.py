"""The launches of each pass, layer by layer. All that does not depend on the step before is a product of all steps."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from mdriver.core.plan import Plan
from mdriver.kernels import dropout, gemm, reduce
from mdriver.kernels.lib.workspace import Address, moved
from mdriver.kernels.rnn.memory import Memory
from mdriver.kernels.rnn.sweep import Shape, Sweep
from mdriver.ops.gemm import Gemm
from mdriver.ops.lib.network import Network
from mdriver.ops.lib.reduction import Operation
from mdriver.ops.reduce import Reduce
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Launch

Sweeper = Callable[[Sweep, Memory], Iterable[Launch]]


class Layers:
    def __init__(self, network: Network, device: DeviceInfo, sweeper: Sweeper) -> None:
        self._network, self._device, self._sweeper = network, device, sweeper
        self._memory = Memory(network, device)
        self._outputs = network.directions * network.width  # of a layer, in one row
        self._lines = self._outputs * network.gates  # of its Wx

    def plan(self, variant: dict[str, int]) -> Plan:
        """The earlier passes are its setup."""
        passes = {"fwd": self._forward, "bwd": self._backward_data, "wrw": self._backward_weights}
        *earlier, own = list(passes.values())[: list(passes).index(self._network.pass_name) + 1]
        setup, launches = [launch for one in earlier for launch in one()], list(own())
        return Plan(launches, self._memory.size, variant=variant, tables=self._memory.tables, setup=setup)

    def _forward(self) -> Iterator[Launch]:
        network, memory = self._network, self._memory
        yield from memory.gathers(["x", "hx", "cx"])
        for layer, weights in enumerate(network.weights):
            projected = u = self._input_of(layer)
            if columns := network.inputs_of(layer):
                projected, wx = self._rows("projected", self._lines), memory.weights("w", weights.wx)
                yield from self._product(u, wx, projected, network.rows, self._lines, columns, transposed="b")
            y = self._input_of(layer + 1)
            biases = (memory.weights("w", part) if part else None for part in (weights.bx, weights.bh))
            reserve = self._reserve(layer) if network.training else [None] * 3
            ends, wh = self._states(layer, "hx cx hy cy"), memory.weights("w", weights.wh)
            sweep = Sweep(
                Shape(network, False), wh, (projected, *biases, y, *reserve), ends, memory.starts, not columns
            )
            yield from self._sweeper(sweep, memory)
            if layer + 1 < network.layers:
                yield from self._dropout("fwd", y)
        yield from memory.gathers(["y", "hy", "cy"])

    def _backward_data(self) -> Iterator[Launch]:
        network, memory = self._network, self._memory
        yield from memory.gathers(["dy", "dhy", "dcy"])
        dy = memory.packed("dy", self._outputs)
        for layer, weights in reversed(list(enumerate(network.weights))):
            da, ends = self._da(layer), self._states(layer, "dhy dcy dhx dcx")
            tensors = dy, da, self._own_db(layer), *self._reserve(layer)
            sweep = Sweep(Shape(network, True), memory.weights("w", weights.wh), tensors, ends, memory.starts)
            yield from self._sweeper(sweep, memory)
            du = self._rows("du", self._outputs) if layer else memory.packed("dx", network.input_width)
            if columns := network.inputs_of(layer):
                yield from self._product(da, memory.weights("w", weights.wx), du, network.rows, columns, self._lines)
            else:
                yield from self._sum(da, du, network.rows, network.directions * network.gates, network.width)
            if layer:
                yield from self._dropout("bwd", dy := du)
        yield from memory.gathers(["dx", "dhx", "dcx"])

    def _backward_weights(self) -> Iterator[Launch]:
        network, lines = self._network, self._network.gates * self._network.width
        for layer, weights in enumerate(network.weights):
            dwx, dwh, dbx, dbh = (self._memory.weights("dw", part) for part in weights)
            da, db, rows = self._da(layer), self._own_db(layer) or self._da(layer), network.rows
            if columns := network.inputs_of(layer):
                yield from self._product(da, self._input_of(layer), dwx, self._lines, columns, rows, transposed="a")
            if network.biased:
                yield from self._sum(da, dbx, 1, rows, self._lines)
            old_h = self._old_h(layer)
            yield from self._product(db, old_h, dwh, lines, network.width, rows, network.directions, transposed="a")
            if network.biased:
                yield from self._sum(db, dbh, network.directions, rows, lines)

    def _rows(self, key: object, width: int) -> Address:
        return self._memory.elements(key, self._network.rows * width)

    def _input_of(self, layer: int) -> Address:
        network = self._network
        if layer in (0, network.layers):
            return self._memory.packed(*(("y", self._outputs) if layer else ("x", network.input_width)))
        return self._rows(("u", layer if network.training else layer % 2), self._outputs)

    def _reserve(self, layer: int) -> list[Address | None]:
        saved = self._rows(("saved", layer), self._outputs * (1 if self._network.gates == 1 else 4))
        old_c = self._rows(("old c", layer), self._outputs) if "c" in self._network.states else None
        return [saved, self._old_h(layer), old_c]

    def _old_h(self, layer: int) -> Address:
        return self._rows(("old h", layer), self._outputs)

    def _da(self, layer: int) -> Address:
        return self._rows(("da", layer), self._lines)

    def _own_db(self, layer: int) -> Address | None:
        """Unless it has the values and the layout of da."""
        differs = self._network.mode == "gru" or self._network.directions > 1
        return self._rows(("db", layer), self._lines) if differs else None

    def _states(self, layer: int, names: str) -> list[Address | None]:
        network = self._network
        offset = layer * network.samples * self._outputs * network.dtype.size
        return [
            moved(self._memory.packed(name, network.width), offset) if name[-2] in network.states else None
            for name in names.split()
        ]

    def _product(
        self, a: Address, b: Address, c: Address, m: int, n: int, k: int, batches: int = 1, transposed: str = ""
    ) -> list[Launch]:
        problem = Gemm(
            self._network.dtype, "fwd", batches, m, n, k, trans_a="a" in transposed, trans_b="b" in transposed
        )
        return self._memory.borrowed(gemm.fastest(problem, self._device).plan(problem, self._device), a=a, b=b, c=c)

    def _sum(self, x: Address, y: Address, outer: int, terms: int, inner: int) -> list[Launch]:
        plain: dict[str, Any] = {"comp_type": 1, "propagates_nan": True, "positions": False, "alpha": 1, "beta": 0}
        problem = Reduce(self._network.dtype, "fwd", (outer, terms, inner), (1,), Operation.SUM, **plain)
        return self._memory.borrowed(reduce.Fold().plan(problem, self._device), x=x, y=y)

    def _dropout(self, pass_name: str, values: Address) -> list[Launch]:
        """In place."""
        if not self._network.probability:
            return []
        problem = replace(self._network.dropout, pass_name=pass_name)
        buffers = {problem.source: values, problem.result: values, "mask": self._memory.region("mask", problem.count)}
        return self._memory.borrowed(dropout.DropoutStream().plan(problem, self._device), **buffers)
