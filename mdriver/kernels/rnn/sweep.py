"""A sweep through one layer's steps, as sweep.h has it."""

from collections.abc import Sequence
from ctypes import Structure, c_uint32, c_void_p
from dataclasses import dataclass

from mdriver.kernels.lib.workspace import Address
from mdriver.ops.lib.network import Network
from mdriver.runtime.launch import Argument, Buffers

STATE_BYTES = 8
Pointers = Sequence[Address | None]


class _Forward(Structure):
    _fields_ = (("tensors", c_void_p * 7), ("skips_input", c_uint32))


class _Sequences(Structure):
    _fields_ = (("starts", c_void_p), *((name, c_uint32) for name in ("steps", "samples", "rows")))


@dataclass(frozen=True)
class Shape:
    """All that decides how a sweep is best run."""

    network: Network
    backward: bool

    @property
    def sends(self) -> int:
        """The values that each unit gives to the product with Wh."""
        return self.network.gates if self.backward else 1

    @property
    def receives(self) -> int:
        return 1 if self.backward else self.network.gates

    @property
    def steps(self) -> int:
        return len(self.network.batch_sizes)

    @property
    def constants(self) -> dict[str, int | str]:
        network = self.network
        cell = {"TYPE": network.dtype.name, "MODE": network.mode}
        return {**cell, "HIDDEN": network.width, "DIRECTIONS": network.directions, "BACKWARD": self.backward}


@dataclass(frozen=True)
class Sweep:
    shape: Shape
    wh: Address
    tensors: Pointers  # those of the structure Forward or Backward
    ends: Pointers
    starts: Address | None
    skips_input: bool = False

    @property
    def arguments(self) -> list[Argument]:
        """With which both solvers' kernels begin."""
        shape, network = self.shape, self.shape.network

        def sweep(buffers: Buffers) -> Argument:
            tensors = _addresses(self.tensors, buffers)
            return tensors if shape.backward else _Forward(tensors, self.skips_input)

        def sequences(buffers: Buffers) -> Argument:
            return _Sequences(self.starts and self.starts(buffers), shape.steps, network.samples, network.rows)

        return [sweep, sequences, lambda buffers: _addresses(self.ends, buffers)]


def _addresses(pointers: Pointers, buffers: Buffers) -> Argument:
    return (c_void_p * len(pointers))(*(address and address(buffers) for address in pointers))
