"""Every tensor as rows of its last axis, and which of those belong to some of the samples."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mdriver.core.tensor import Tensor
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import Memory, Window
from mdriver.ops.lib.network import SEQUENCES, Layout, Network


class Batch(NamedTuple):
    """Samples that are packed together. A sample's rank is its place in `longest_first`."""

    samples: Array
    steps: list[slice]  # of its rows
    row_ranks: Array
    stored_rows: Array  # where its rows lie in x and y
    packed_rows: Array  # and where among those of all samples

    @classmethod
    def of(cls, network: Network, ranks: Array | None = None) -> "Batch":
        """`ranks` ascend; without them it has all."""
        ranks = np.arange(network.samples) if ranks is None else ranks
        samples, alive = np.array(network.longest_first)[ranks], ranks < np.array(network.batch_sizes)[:, None]
        step, member = np.nonzero(alive)
        steps = itertools.starmap(slice, itertools.pairwise(np.cumsum([0, *filter(None, alive.sum(1))])))
        packed = np.array(network.starts)[step] + ranks[member]
        stored = {
            Layout.PACKED: packed,
            Layout.TIME_MAJOR: step * network.samples + samples[member],
            Layout.BATCH_MAJOR: samples[member] * network.steps + step,
        }
        return cls(samples, list(steps), ranks[member], stored[network.layout], packed)

    def rows_in(self, network: Network, name: str) -> Array:
        """Of a sequence or a state."""
        if name in SEQUENCES:
            return self.stored_rows
        return (np.arange(network.layers * network.directions)[:, None] * network.samples + self.samples).ravel()


def read(memory: Memory, tensor: Tensor) -> Array:
    return memory.read(tensor.name, Window(0, (1, tensor.count))).reshape(-1, tensor.shape[-1])


def fill_but_for(memory: Memory, tensor: Tensor, rows: Array, value: float = 0.0) -> None:
    values = read(memory, tensor)
    kept = np.full_like(values, value)
    kept[rows] = values[rows]
    memory.write(tensor.name, Window(0, (1, tensor.count)), kept.reshape(1, -1))


def ranks_in_dw(network: Network, inputs: Mapping[str, Array]) -> Array:
    """Of the samples that have a gradient or a NaN, and of the first."""
    every, counts = Batch.of(network), np.arange(network.samples) == 0
    counting_rows = (inputs["dy"] != 0).any(1) | np.isnan(inputs["x"]).any(1)
    counts[every.row_ranks[counting_rows[every.stored_rows]]] = True
    for name in {"dhy", "dcy"} & inputs.keys():
        counts |= (inputs[name] != 0).any(1).reshape(-1, network.samples).any(0)[every.samples]
    return np.flatnonzero(counts)
