"""Moves a window of a tensor between the device and the host. Any thread may call these."""

from collections.abc import Iterator

import numpy as np

from mdriver.core.tensor import Tensor
from mdriver.host_ref.lib.data import Array, numpy_type
from mdriver.host_ref.lib.reference import Window
from mdriver.runtime.device import Device


def read(device: Device, address: int, tensor: Tensor, window: Window) -> Array:
    values = np.empty(window.shape, numpy_type(tensor.dtype))
    for start, host_start, size in _runs(address, tensor, window, values):
        device.download(host_start, start, size)
    return values


def write(device: Device, address: int, tensor: Tensor, window: Window, values: Array) -> None:
    values = np.ascontiguousarray(values, numpy_type(tensor.dtype))
    for start, host_start, size in _runs(address, tensor, window, values):
        device.upload(start, host_start, size)


def _runs(address: int, tensor: Tensor, window: Window, values: Array) -> Iterator[tuple[int, int, int]]:
    if window.offset_of(values.size - 1) >= tensor.extent:
        raise IndexError(f"{window} lies outside {tensor.name}")
    count = 1 if window.pitch == window.run else window.shape[0]
    start, size = address + window.start * values.itemsize, values.nbytes // count
    host_start, pitch = values.ctypes.data, window.pitch * values.itemsize
    return ((start + run * pitch, host_start + run * size, size) for run in range(count))
