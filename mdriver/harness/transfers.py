"""Moves a window of a tensor between the device and the host. Any thread may call these."""

import numpy as np

from mdriver.core.tensor import Tensor
from mdriver.host_ref.lib.data import Array, numpy_type
from mdriver.host_ref.lib.reference import Window
from mdriver.runtime.device import Device, Runs


def read(device: Device, address: int, tensor: Tensor, window: Window) -> Array:
    values = np.empty(window.shape, numpy_type(tensor.dtype))
    runs = _runs(address, tensor, window, values)
    if runs.number > 1 and runs.pitch < runs.size:  # no runtime takes runs that overlap
        for host_start, start in _starts(runs, values):
            device.download(host_start, start, runs.size)
    else:
        device.download_runs(values.ctypes.data, runs)
    return values


def write(device: Device, address: int, tensor: Tensor, window: Window, values: Array) -> None:
    values = np.ascontiguousarray(values, numpy_type(tensor.dtype))
    runs = _runs(address, tensor, window, values)
    for host_start, start in _starts(runs, values):
        device.upload(start, host_start, runs.size)


def _runs(address: int, tensor: Tensor, window: Window, values: Array) -> Runs:
    if window.offset_of(values.size - 1) >= tensor.extent:
        raise IndexError(f"{window} lies outside {tensor.name}")
    number, size = 1 if window.pitch == window.run else window.shape[0], values.itemsize
    return Runs(address + window.start * size, values.nbytes // number, number, window.pitch * size)


def _starts(runs: Runs, values: Array) -> list[tuple[int, int]]:
    """Of each run, on the host and on the device."""
    host_start = values.ctypes.data
    return [(host_start + run * runs.size, runs.address + run * runs.pitch) for run in range(runs.number)]
