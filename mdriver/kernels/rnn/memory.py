"""Where a network's launches find their tensors, and how they borrow other ops' plans."""

import itertools
from array import array
from collections.abc import Hashable, Iterable, Iterator
from ctypes import c_uint32, c_uint64
from dataclasses import replace
from functools import partial

from mdriver.base.integers import ceil_div, round_up
from mdriver.core.plan import WORKSPACE, Plan
from mdriver.core.tensor import Role, Tensor
from mdriver.kernels import kernel
from mdriver.kernels.lib.axes import aligned_width
from mdriver.kernels.lib.workspace import Address, Workspace, address_of, as_pointer, moved
from mdriver.ops.lib.network import SEQUENCES, Layout, Network
from mdriver.runtime.device import DeviceInfo
from mdriver.runtime.launch import Argument, Buffers, Launch

_THREADS = 256


class Memory:
    """The sweeps take packed sequences, longest first. A tensor that is otherwise has such a copy in the workspace."""

    def __init__(self, network: Network, device: DeviceInfo) -> None:
        self._network, self._device = network, device
        self._workspace, self._regions = Workspace(), dict[Hashable, Address]()
        self._scratch_size = 0
        self.tables = b""
        self.starts = self._table(network.starts) if network.rows < network.samples * max(network.lengths) else None
        self._sequence_rows = self._both_ways(_padded_rows(network), network.steps * network.samples)
        self._state_rows = self._both_ways(_state_rows(network), network.layers * network.directions * network.samples)

    @property
    def size(self) -> int:
        return self._scratch_offset + self._scratch_size

    def region(self, key: Hashable, size: int) -> Address:
        """The same for the same key."""
        if key not in self._regions:
            self._regions[key] = self._workspace.take(size)
        return self._regions[key]

    def elements(self, key: Hashable, count: int) -> Address:
        return self.region(key, count * self._network.dtype.size)

    def weights(self, name: str, part: range) -> Address:
        return moved(address_of(name), part.start * self._network.dtype.size)

    def packed(self, name: str, width: int) -> Address:
        """One that the problem lacks is in the workspace too."""
        network = self._network
        if any(tensor.name == name for tensor in network.tensors) and not self._rows_of(name):
            return address_of(name)
        rows = network.rows if name in SEQUENCES else network.layers * network.directions * network.samples
        return self.elements(name, rows * width)

    def gathers(self, names: Iterable[str]) -> Iterator[Launch]:
        """They make the copies of these inputs, and these outputs of their copies."""
        for tensor in self._network.tensors:
            if tensor.name in names and (rows := self._rows_of(tensor.name)):
                yield self._gather(tensor, *rows)

    def borrowed(self, plan: Plan, **addresses: Address) -> list[Launch]:
        """Its launches, on these buffers. All such plans share one workspace, so they must keep nothing there."""
        self._scratch_size = max(self._scratch_size, plan.workspace)

        def translated(argument: Argument, buffers: Buffers) -> Argument:
            own = {name: address(buffers) for name, address in addresses.items()}
            own[WORKSPACE] = buffers[WORKSPACE] + self._scratch_offset
            argument = argument(own) if callable(argument) else argument
            return as_pointer(address_of(argument))(own) if isinstance(argument, str) else argument

        return [replace(one, arguments=[partial(translated, x) for x in one.arguments]) for one in plan.launches]

    @property
    def _scratch_offset(self) -> int:
        """Behind all regions."""
        return round_up(self._workspace.size, Workspace.ALIGNMENT)

    def _table(self, numbers: Iterable[int]) -> Address:
        """Before any region is taken."""
        table = array("i", numbers).tobytes()
        address = self._workspace.take(len(table))
        self.tables = self.tables.ljust(self._workspace.size - len(table), b"\0") + table
        return address

    def _both_ways(self, sources: "array[int] | None", count: int) -> tuple[Address, Address] | None:
        """Of a tensor with so many rows: the tables for making its copy, and for making it of that."""
        if sources is None or sources == array("i", range(count)):
            return None
        inverse = array("i", [-1]) * count
        for row, source in enumerate(sources):
            inverse[source] = row
        return self._table(sources), self._table(inverse)

    def _rows_of(self, name: str) -> tuple[Address, Address] | None:
        return self._sequence_rows if name in SEQUENCES else self._state_rows

    def _gather(self, tensor: Tensor, packing: Address, unpacking: Address) -> Launch:
        network, width = self._network, tensor.shape[-1]
        own, copy, run = address_of(tensor.name), self.packed(tensor.name, width), aligned_width(tensor.dtype, width)
        packs = tensor.role is Role.INPUT
        count = (network.rows * width if packs and tensor.name in SEQUENCES else tensor.count) // run
        blocks = min(ceil_div(count, _THREADS), 32 * self._device.compute_units)
        pointers = map(as_pointer, (own, packing, copy) if packs else (copy, unpacking, own))
        code = kernel("rnn/gather.hip", "rnn_gather", THREADS=_THREADS, PIECE_BYTES=run * tensor.dtype.size)
        return Launch(code, blocks, _THREADS, [*pointers, c_uint64(count), c_uint32(width // run), c_uint32(blocks)])


def _padded_rows(network: Network) -> "array[int] | None":
    """For each packed row."""
    if network.layout is Layout.PACKED:
        return None
    step_pitch, sample_pitch = (network.samples, 1) if network.layout is Layout.TIME_MAJOR else (1, network.steps)
    alive = (network.longest_first[:count] for count in network.batch_sizes)
    return array("i", (step * step_pitch + one * sample_pitch for step, some in enumerate(alive) for one in some))


def _state_rows(network: Network) -> "array[int]":
    rows = itertools.product(range(network.layers * network.directions), network.longest_first)
    return array("i", (state * network.samples + sample for state, sample in rows))
