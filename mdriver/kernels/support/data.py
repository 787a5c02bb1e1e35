"""The launches that make input data, and the one that takes a digest of a buffer."""

import dataclasses
import functools
import hashlib
import math
from collections.abc import Iterator
from ctypes import Structure, c_float, c_uint32, c_uint64, c_void_p

from mdriver.base.integers import ceil_div
from mdriver.core.tensor import DType, Tensor
from mdriver.host_ref.lib.data import MOST_MARKED, Distribution, Marks, Rare
from mdriver.kernels import kernel
from mdriver.runtime.device import Device, DeviceInfo
from mdriver.runtime.launch import Launch, most_blocks
from mdriver.runtime.source import Kernel

_MOST_BLOCKS = 1024  # of a kernel with a grid-stride loop


class _Distribution(Structure):
    _fields_ = (
        ("inner", c_uint64),
        ("channels", c_uint64),
        ("key", c_uint32),
        ("drift_key", c_uint32),
        ("levels", c_uint32),
        ("either_sign", c_uint32),
        ("whole", c_uint32),
        ("rare_below", c_uint32),
        ("nan_below", c_uint32),
        ("zero_below", c_uint32),
        ("rare_low", c_float),
        ("rare_width", c_float),
        ("low", c_float),
        ("width", c_float),
        ("drift", c_float),
        ("subnormal_share", c_float),
        ("smallest_normal", c_float),
        ("scale", c_float),
        ("ladder", c_float * 7),
    )


class _Marks(Structure):
    _fields_ = (
        ("layout", c_uint64 * 4),
        ("each", c_uint32),
        ("count", c_uint32),
        ("positions", c_uint64 * MOST_MARKED),
    )


def _key(seed: str, stream: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed} {stream}".encode()).digest()[:4], "little")


def _threshold(share: float) -> int:
    """The word below which that share of all 32-bit words lies."""
    return min(math.ceil(share * 2**32), 2**32 - 1)


def _block(device: DeviceInfo) -> tuple[int, int]:
    """Its threads, and the adjacent elements that each takes. A fiber is costly to start."""
    return (4, 16384) if device.backend == "cpu" else (256, 8)


@functools.cache
def fill_kernels(device: DeviceInfo, dtype: DType) -> tuple[Kernel, Kernel]:
    threads, run = _block(device)
    return (
        kernel("support/fill.hip", "fill", TYPE=dtype.name, THREADS=threads, RUN=run),
        kernel("support/mark.hip", "mark", TYPE=dtype.name, THREADS=threads, MOST_MARKED=MOST_MARKED),
    )


def fill(device: DeviceInfo, tensor: Tensor, distribution: Distribution, seed: str) -> Iterator[Launch]:
    (threads, run), (filling, marking) = _block(device), fill_kernels(device, tensor.dtype)
    argument, step = _argument(tensor, distribution, seed), most_blocks(threads) * threads * run
    for start in range(0, tensor.extent, step):
        end = min(start + step, tensor.extent)
        blocks = ceil_div(end - start, run * threads)
        yield Launch(filling, blocks, threads, [tensor.name, c_uint64(start), c_uint64(end), argument])
    if marks := distribution.marks:
        blocks = min(_MOST_BLOCKS, most_blocks(threads), ceil_div(marks.layout.count * marks.each, run * threads))
        values = _argument(tensor, marks.values, f"marks of {seed}")
        yield Launch(marking, blocks, threads, [tensor.name, _marks_argument(marks), values, c_uint32(blocks)])


def fill_now(device: Device, address: int, tensor: Tensor, distribution: Distribution, seed: str) -> None:
    for launch in fill(device.info, tensor, distribution, seed):
        device.launcher(launch, {tensor.name: address})()
    device.synchronize()


def _marks_argument(marks: Marks) -> _Marks:
    return _Marks(dataclasses.astuple(marks.layout), marks.each, len(marks.positions), marks.positions)


def _argument(tensor: Tensor, distribution: Distribution, seed: str) -> _Distribution:
    rare = distribution.rare or Rare(0, 0, 0)
    return _Distribution(
        inner=distribution.inner if distribution.channels > 1 else tensor.extent,
        channels=distribution.channels,
        key=_key(seed, tensor.name),
        drift_key=_key(seed, f"centres of {distribution.centres}"),
        levels=len(distribution.ladder),
        either_sign=distribution.either_sign,
        whole=distribution.whole,
        rare_below=_threshold(rare.share),
        nan_below=_threshold(distribution.nan_share),
        zero_below=_threshold(distribution.zero_share),
        rare_low=rare.low,
        rare_width=rare.high - rare.low,
        low=distribution.low,
        width=distribution.high - distribution.low,
        drift=distribution.drift,
        subnormal_share=distribution.subnormal_share,
        smallest_normal=tensor.dtype.smallest_normal,
        scale=distribution.scale,
        ladder=distribution.ladder,
    )


@functools.cache
def digest_kernel(device: DeviceInfo) -> Kernel:
    threads, run = _block(device)
    return kernel("support/digest.hip", "digest", THREADS=threads, RUN=run)


def digest(device: DeviceInfo, tensor: Tensor, total_address: int) -> Launch:
    threads, run = _block(device)
    blocks = min(_MOST_BLOCKS, most_blocks(threads), ceil_div(tensor.size, 4 * run * threads))
    arguments = [tensor.name, c_uint64(tensor.size), c_uint32(blocks), c_void_p(total_address)]
    return Launch(digest_kernel(device), blocks, threads, arguments)
