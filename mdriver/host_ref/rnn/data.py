"""Data on which every gate and weight matters, and on which an error decays from step to step."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdriver.core.tensor import FP16, Rows
from mdriver.host_ref.lib.data import ZEROS, Array, Distribution, SumLayout
from mdriver.host_ref.lib.probe_data import ProbeData, large
from mdriver.host_ref.lib.seams import SPARSE, marked, seams
from mdriver.ops.lib.network import Network

UNIT = Distribution(-1, 1)
# Gains are the root of the sum of squares in a row of Wx. Above the first layer a cell has a critical one, at which
# small values and errors keep their size. A few layers can afford more, which takes them well into their curves.
_FIRST_GAIN, _CRITICAL_GAINS = 1.4, {"relu": 1.25, "tanh": 0.87, "lstm": 1.7, "gru": 0.85}
_EXCESS = 2  # of all layers' gains together
_LARGEST_BIAS = 0.5
_SATURATING, _DAMPING = 128, 1 / 16
_MARKED = 4  # terms of a sum


@dataclass(frozen=True)
class NetworkData(ProbeData):
    first_factor: float = 1.0  # on the first layer's Wx
    copies_inputs: bool = False  # each row of Wx has a 1, and all other weights are small
    nan_padding: bool = False  # in x and dy
    rows: tuple[int, ...] | None = None  # the packed rows of dy that are not zero


class Part(NamedTuple):
    elements: range  # of w
    factor: float
    columns: int = 0  # if not 0, each row of so many gains one further weight
    further: float = 1.0

    def adjusted(self, values: Array, first: int) -> Array:
        """Of some of its elements, from that one on."""
        scaled = values.astype(np.float32) * self.factor
        if self.columns:
            row, column = np.divmod(first + np.arange(values.size), self.columns)
            scaled += self.further * (column == row % self.columns)
        return scaled


def largest_weight(network: Network) -> float:
    """Of Wh. A cell without gates then contracts by a half in the mean square; gates halve what passes them."""
    return (0.5 if network.gates == 1 else 1.0) * math.sqrt(3 / (network.width + 3))


def usual(network: Network) -> Mapping[str, Distribution]:
    """All of w starts as Wh does, which is fit for timing."""
    w = Distribution(-largest_weight(network), largest_weight(network))
    return {**dict.fromkeys(("x", "hx", "cx", "dy", "dhy", "dcy"), UNIT), "w": w}


def weight_parts(network: Network, data: NetworkData) -> Iterator[Part]:
    """Those that differ from how they start."""
    start, kept = largest_weight(network), max(1 - network.probability, 1 / 64)
    upper_gain = _CRITICAL_GAINS[network.mode] * _EXCESS ** (1 / network.layers) * math.sqrt(kept)
    damping = _DAMPING if data.copies_inputs else 1
    for layer, weights in enumerate(network.weights):
        gain = upper_gain if layer else _FIRST_GAIN * data.first_factor
        if columns := network.inputs_of(layer):
            factor = damping * gain * math.sqrt(3 / columns) / start
            yield Part(weights.wx, factor, columns * data.copies_inputs, kept if layer else 1)
        yield from [Part(weights.wh, 2 * damping)] * data.copies_inputs
        yield Part(range(weights.bx.start, weights.bh.stop), damping * _LARGEST_BIAS / start)


def range_data(network: Network) -> Iterator[NetworkData]:
    yield NetworkData(f"x up to {_SATURATING}, where gates saturate", {"x": UNIT.times(_SATURATING)})
    if network.dtype != FP16 and not network.skips_input:
        size = large(network.dtype)
        inputs = dict.fromkeys(("x", "dy", "dhy", "dcy"), UNIT.times(size))
        what = f"x {'and gradients ' * network.backward}up to {size:g}, and small weights for x"
        yield NetworkData(what, inputs, first_factor=1 / size)


def terms_data(network: Network) -> Iterator[NetworkData]:
    if network.pass_name == "wrw":
        rows = tuple(seams(network.rows, network.samples)[:SPARSE])
        yield NetworkData("dy that is zero but at ends and seams", {"dhy": ZEROS, "dcy": ZEROS}, rows=rows)
    else:
        sums = {t.name: Rows(t.count // t.shape[-1], t.shape[-1]) for t in network.tensors}
        names = ("dy", "dhy") if network.backward else ("x", "hx")
        what = f"{' and '.join(names)} that are zero but at ends and seams"
        yield NetworkData(what, {name: _sparse(sums[name]) for name in names})
    if network.mode == "relu" and network.backward:
        inputs = dict.fromkeys(("x", "hx"), Distribution(1, 2))
        yield NetworkData(
            "positive x that each layer hands on, so that no ReLU is near zero", inputs, copies_inputs=True
        )


def _sparse(rows: Rows) -> Distribution:
    """Each row has the usual sum of squares."""
    values = Distribution(0.4, 0.8, either_sign=True, scale=math.sqrt(max(1, rows.length / _MARKED)))
    return next(marked(ZEROS, SumLayout.along(rows), values, _MARKED))
