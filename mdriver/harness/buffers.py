"""A problem's tensors on the device, each between two guard bands."""

import mmap
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from mdriver.base.errors import KernelError, StrayAccessError
from mdriver.base.integers import round_up
from mdriver.core.plan import WORKSPACE
from mdriver.core.tensor import Role, Tensor
from mdriver.harness import transfers
from mdriver.harness.record import Damage
from mdriver.host_ref.lib.data import Array
from mdriver.host_ref.lib.reference import Window, pieces
from mdriver.runtime.device import Device
from mdriver.runtime.faults import Access, BadAccessError

# Around what kernels write: a NaN read from an input's guard and written on would not show against NaN.
_OUTPUT_GUARD = 0x7F
_GUARD, _WIDE_GUARD = 64 << 10, 2 << 20
_ALIGNMENT = 16  # of the widest access
_MOVED_AT_ONCE = 4 << 20  # bytes
_UNDERRUNS, _OVERRUNS = 1, 2  # --gpubuffer_check
_REACH = 1 << 37  # of a stray access that is still put down to a buffer


@dataclass(frozen=True)
class _Buffer:
    name: str
    address: int
    size: int
    block: range  # the whole allocation
    readable: range  # that part of it which is not fenced off
    pattern: int

    @property
    def extent(self) -> range:
        return range(self.address, self.address + self.size)

    def guards(self) -> tuple[range, range]:
        return range(self.readable.start, self.address), range(self.address + self.size, self.readable.stop)

    def place_of(self, address: int) -> str:
        if address < self.address:
            return f"{self.address - address} bytes before its start"
        return f"{address - self.address - self.size} bytes past its end"


def _extent(size: int, buffer_check: int, padded: bool = False) -> tuple[int, int, int]:
    """The guard in front, the data in whole pages, and the guard behind."""
    front, back = (_WIDE_GUARD if buffer_check == side else _GUARD for side in (_UNDERRUNS, _OVERRUNS))
    return front, round_up(size, _WIDE_GUARD if padded else mmap.PAGESIZE), back


def bytes_needed(sizes: Iterable[int], buffer_check: int) -> int:
    return sum(sum(_extent(size, buffer_check)) for size in sizes)


class DeviceTensors:
    def __init__(
        self, device: Device, tensors: Iterable[Tensor], workspace: int, buffer_check: int, padded: Container[str] = ()
    ) -> None:
        self._device, self._padded = device, padded
        self.poison: int | None = None  # a byte in place of the usual ones, in all outputs and guards
        self._shift = 0
        self._shifted = -_ALIGNMENT if buffer_check == _OVERRUNS else _ALIGNMENT  # away from a fence
        self.tensors = {tensor.name: tensor for tensor in tensors}
        self._buffers: dict[str, _Buffer] = {}
        for tensor in self.tensors.values():
            pattern = tensor.dtype.poison if tensor.role is Role.INPUT else _OUTPUT_GUARD
            self._allocate(tensor.name, tensor.size, pattern, buffer_check)
        if workspace:
            self._allocate(WORKSPACE, workspace, _OUTPUT_GUARD, buffer_check)
        self.poison_with(None)

    @property
    def addresses(self) -> dict[str, int]:
        return {name: buffer.address for name, buffer in self._buffers.items()}

    @property
    def extents(self) -> list[range]:
        return [buffer.extent for buffer in self._buffers.values()]

    def _allocate(self, name: str, size: int, pattern: int, buffer_check: int) -> None:
        front, middle, back = _extent(size, buffer_check, name in self._padded)
        start = self._device.allocate(front + middle + back)
        address, readable = start + front, range(start, start + front + middle + back)
        block = readable
        if buffer_check == _UNDERRUNS and self._device.fence(start, front):
            readable = block[front:]
        if buffer_check == _OVERRUNS and self._device.fence(block.stop - back, back):
            address, readable = address + middle - round_up(size, _ALIGNMENT), block[:-back]
        self._buffers[name] = _Buffer(name, address, size, block, readable, pattern)

    def poison_with(self, byte: int | None) -> None:
        """The guards now, and the outputs at each reset."""
        self.poison = byte
        for buffer in self._buffers.values():
            for guard in filter(None, buffer.guards()):
                self._device.queue_set(guard.start, byte or buffer.pattern, len(guard))

    def poison_of(self, tensor: Tensor) -> int:
        return self.poison or tensor.dtype.poison

    def shift(self, off: bool) -> None:
        """Moves the tensors to the least alignment that is promised, or back. The inputs keep their values."""
        distance, device = off * self._shifted - self._shift, self._device
        if not distance:
            return
        self._shift += distance
        with device.scope():
            spare = device.allocate(_MOVED_AT_ONCE)
            for tensor in self.tensors.values():
                old = self._buffers[tensor.name]
                self._buffers[tensor.name] = replace(old, address=old.address + distance)
                starts = range(0, tensor.size * (tensor.role is Role.INPUT), _MOVED_AT_ONCE)
                for start in reversed(starts) if distance > 0 else starts:
                    size = min(_MOVED_AT_ONCE, tensor.size - start)
                    device.queue_copy(spare, old.address + start, size)
                    device.queue_copy(old.address + distance + start, spare, size)
        self.poison_with(self.poison)

    def having(self, role: Role) -> list[Tensor]:
        return [tensor for tensor in self.tensors.values() if tensor.role is role]

    def reset(self) -> None:
        self.reset_outputs()
        if workspace := self._buffers.get(WORKSPACE):
            self._device.queue_set(workspace.address, 0, workspace.size)

    def reset_outputs(self) -> None:
        """Poisons them, but gives those updated in place their starting values."""
        for tensor in self.having(Role.OUTPUT):
            if tensor.starts_as:
                self._device.queue_copy(self.addresses[tensor.name], self.addresses[tensor.starts_as], tensor.size)
            else:
                self._device.queue_set(self.addresses[tensor.name], self.poison_of(tensor), tensor.size)

    def read(self, name: str, window: Window) -> Array:
        return transfers.read(self._device, self._buffers[name].address, self.tensors[name], window)

    def write(self, name: str, window: Window, values: Array) -> None:
        transfers.write(self._device, self._buffers[name].address, self.tensors[name], window, values)

    def damaged_guards(self) -> Iterator[Damage]:
        for buffer in self._buffers.values():
            for guard, kind in zip(buffer.guards(), ("underrun", "overrun"), strict=True):
                if not guard:
                    continue
                content = np.empty(len(guard), np.uint8)
                self._device.download(content.ctypes.data, guard.start, len(guard))
                changed = content != (self.poison or buffer.pattern)
                if count := np.count_nonzero(changed):
                    first = buffer.place_of(guard[changed.argmax()])
                    yield Damage(buffer.name, f"buffer {kind}: {count} bytes written, the first {first}")
        for tensor in self.having(Role.OUTPUT):
            if tensor.gapped_strides and (written := sum(self._written_in_gaps(tensor))):
                yield Damage(tensor.name, f"{written} elements written in the gaps between its strides")

    def _written_in_gaps(self, tensor: Tensor) -> Iterator[int]:
        """For each piece of an output. The gaps were poisoned with the rest."""
        for window in pieces(tensor.extent):
            content = self.read(tensor.name, window).view(np.uint8).reshape(window.run, -1)
            rest = window.start + np.flatnonzero((content != self.poison_of(tensor)).any(axis=1))
            in_gap = np.zeros(len(rest), bool)
            for axis in (axis for axis in tensor.memory_order if tensor.shape[axis] > 1):
                index, rest = np.divmod(rest, tensor.strides[axis])
                in_gap |= index >= tensor.shape[axis]
            yield int(np.count_nonzero(in_gap | (rest > 0)))

    def blame(self, error: StrayAccessError) -> Damage | None:
        """The buffer that a user's kernel strayed from, or in whose fenced guard any other's access landed."""
        if isinstance(error, BadAccessError):
            return self._strayed_from(error.access)
        address = error.address
        for buffer in self._buffers.values():
            if address in buffer.block and address not in buffer.readable:
                kind = "underrun" if address < buffer.address else "overrun"
                return Damage(buffer.name, f"buffer {kind}: an access {buffer.place_of(address)}")
        return None

    def _strayed_from(self, access: Access) -> Damage | None:
        """A misaligned access is no damage but a crash, as on a GPU, and is raised as one."""
        buffer = min(self._buffers.values(), key=lambda buffer: access.distance_to(buffer.extent))
        if access.distance_to(buffer.extent) > _REACH:
            return None
        place = access.place_in(buffer.name, buffer.extent)
        if access.alignment:
            raise KernelError(f"{access.culprit}: {access.what}, {place}")
        kind = "underrun" if access.address < buffer.address else "overrun"
        return Damage(buffer.name, f"buffer {kind}: {access.what} {place}, by {access.culprit}")
