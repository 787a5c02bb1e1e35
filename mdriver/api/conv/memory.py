"""An open device, and the buffers that Python code holds on it."""

import contextlib
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from mdriver.api.conv.tensors import TensorSpec, as_logical, as_stored, spec_with_strides
from mdriver.base.errors import RunError, UsageError, size_text
from mdriver.host_ref.lib.data import Array
from mdriver.runtime.device import Device, Work

_ALIGNMENT = 16


class Buffer:
    """Device memory. If it is mdriver's own, it is freed once its last reference has gone, or its handle closes."""

    def __init__(self, memory: "DeviceMemory", address: int, spec: TensorSpec) -> None:
        if address <= 0 or address % _ALIGNMENT:
            raise UsageError(f"a buffer's address must be a positive multiple of {_ALIGNMENT}, not {address:#x}")
        self._memory, self.address, self.spec = memory, address, spec

    def __copy__(self) -> "Buffer":
        return self  # a twin would outlive the memory

    def numpy(self) -> Array:
        """A copy, with axes in logical order."""
        stored = np.empty(self.spec.nbytes, np.uint8)
        with self._memory.in_use() as device:
            device.download(stored.ctypes.data, self.address, stored.nbytes)
        return as_logical(stored, self.spec)

    def __repr__(self) -> str:
        return f"<Buffer {self.spec} at {self.address:#x}>"


def overlap(one: Buffer, other: Buffer) -> bool:
    return one.address < other.address + other.spec.nbytes and other.address < one.address + one.spec.nbytes


def _close(device: Device, releases: dict[int, Work]) -> None:
    with contextlib.suppress(RunError):  # a spoilt device has been reported by the call that spoilt it
        device.make_current()
    for release in releases.values():
        device.on_release(release)
    device.close()


class DeviceMemory:
    """Lets one thread at a time use the device."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._lock = threading.RLock()
        self._releases: dict[int, Work] = {}
        self._unused: list[int] = []  # freed by the next call, as a finaliser may run on any thread at any time
        self._close = weakref.finalize(self, _close, device, self._releases)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[Device]:
        with self._lock:
            if not self._close.alive:
                raise UsageError("the handle is closed")
            self._device.make_current()
            self.free_unused()
            yield self._device

    def free_unused(self) -> None:
        with self._lock:
            while self._unused and self._close.alive:
                self._releases.pop(self._unused.pop())()

    def close(self) -> None:
        with self._lock:
            self._close()

    def empty(self, spec: TensorSpec) -> Buffer:
        with self.in_use() as device:
            if spec.nbytes > (free := device.free_memory()):
                raise RunError(f"not enough device memory: {size_text(spec.nbytes)} needed, {size_text(free)} free")
            address, release = device.allocate_freely(spec.nbytes)
            self._releases[address] = release
        buffer = Buffer(self, address, spec)
        weakref.finalize(buffer, self._unused.append, address)
        return buffer

    def holding(self, array: Array, spec: TensorSpec) -> Buffer:
        stored, buffer = as_stored(array, spec), self.empty(spec)
        with self.in_use() as device:
            device.upload(buffer.address, stored.ctypes.data, stored.nbytes)
        return buffer

    def adopt(self, name: str, value: Any) -> Buffer | Array:
        """Whatever the caller passed for a tensor, as one of the two kinds."""
        if isinstance(value, Buffer):
            if value._memory is not self:
                raise UsageError(f"{name} is a buffer of another handle")
            return value
        try:
            interface = getattr(value, "__cuda_array_interface__", None)
            array = np.asarray(value) if interface is None and hasattr(value, "__array__") else None
        except (TypeError, RuntimeError) as error:
            raise UsageError(f"{name} cannot be read as an array: {error}") from error
        if interface is not None:
            return self._foreign(name, interface)
        if array is None:
            raise UsageError(f"{name} must be a NumPy array or a device buffer, not a {type(value).__name__}")
        return array

    def _foreign(self, name: str, interface: Any) -> Buffer:
        with self.in_use() as device:
            if device.info.backend == "cpu":
                raise UsageError(f"{name} is in a GPU's memory, and this handle is for the cpu back end")
        if interface["typestr"][1] not in "fi":
            raise UsageError(f"the type of {name} is not known from {interface['typestr']!r}: use Handle.wrap")
        spec = spec_with_strides(interface["shape"], np.dtype(interface["typestr"]), interface.get("strides"))
        if spec is None:
            raise UsageError(f"{name} is not dense in any layout: its strides are {interface['strides']}")
        return Buffer(self, interface["data"][0], spec)

    def spec_of(self, name: str, value: Any) -> TensorSpec:
        """An array that is dense in no layout is copied into the usual one."""
        if isinstance(value, TensorSpec):
            return value
        tensor = self.adopt(name, value)
        if isinstance(tensor, Buffer):
            return tensor.spec
        try:
            return spec_with_strides(tensor.shape, tensor.dtype, tensor.strides) or TensorSpec(
                tensor.shape, tensor.dtype
            )
        except UsageError as error:
            raise UsageError(f"{name}: {error}") from None
