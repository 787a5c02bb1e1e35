"""How channel_sums.h shares a tensor out among blocks."""

from ctypes import Structure, c_uint32, c_uint64
from typing import Any

from mdriver.base.integers import ceil_div
from mdriver.core.tensor import Tensor
from mdriver.kernels.conv.geometry import channel_gap, point_gap
from mdriver.kernels.conv.launches import THREADS
from mdriver.runtime.device import DeviceInfo


class _ChannelShare(Structure):
    _fields_ = (
        *((name, c_uint64) for name in ("items", "split_items")),
        *((name, c_uint32) for name in ("channels", "across", "splits")),
    )


def channel_share(tensor: Tensor, items: int, longest: int, tasks: int, device: DeviceInfo) -> tuple[Any, int]:
    """The kernel's argument, and the number of blocks. A thread gets `longest` items at most."""
    channels = tensor.shape[1]
    across = 1
    if channel_gap(tensor) < point_gap(tensor):
        widths = (width for width in (64, 32, 16) if -channels % width <= channels // 8)
        across = tensor.vector if tensor.vector > 1 else next(widths, min(16, 1 << (channels - 1).bit_length()))
    lanes, bands = THREADS // across, ceil_div(channels, across) * tasks
    to_fill_the_device = min(ceil_div(16 * device.compute_units, bands), ceil_div(items, 4 * lanes))
    split_items = lanes * min(longest, ceil_div(items, lanes * to_fill_the_device))
    splits = ceil_div(items, split_items)
    return _ChannelShare(items, split_items, channels, across, splits), bands * splits


def channel_chain(share: Any, terms_per_item: int) -> int:
    return int(terms_per_item * share.split_items * share.across // THREADS + THREADS.bit_length())
