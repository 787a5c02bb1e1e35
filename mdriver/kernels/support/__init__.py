"""The harness's own kernels: making data, holding the stream, flushing caches, finding the peak rate."""

import hashlib
import math
from ctypes import Structure, c_float, c_uint32, c_uint64

from mdriver.base.integers import ceil_div
from mdriver.core.tensor import FP32, MATRIX_TYPES, DType, Tensor
from mdriver.host_ref.lib.data import Distribution, Rare
from mdriver.kernels import has_matrix_units, is_hopper, kernel
from mdriver.runtime.device import Device, DeviceInfo
from mdriver.runtime.launch import Launch, most_blocks
from mdriver.runtime.source import Kernel

_THREADS = 256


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
        ("rare_low", c_float),
        ("rare_width", c_float),
        ("low", c_float),
        ("width", c_float),
        ("drift", c_float),
        ("subnormal_share", c_float),
        ("smallest_normal", c_float),
        ("ladder", c_float * 7),
    )


class Latch(Structure):
    _fields_ = (("open", c_uint32), ("timed_out", c_uint32))


def _key(seed: int, stream: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed} {stream}".encode()).digest()[:4], "little")


def _threshold(share: float) -> int:
    """The word below which that share of all 32-bit words lies."""
    return min(math.ceil(share * 2**32), 2**32 - 1)


def _run_length(device: DeviceInfo) -> int:
    """Adjacent elements that one thread fills. A fiber is costly to start."""
    return 256 if device.backend == "cpu" else 8


def fill_kernel(device: DeviceInfo, dtype: DType) -> Kernel:
    return kernel("support/fill.hip", "fill", TYPE=dtype.name, THREADS=_THREADS, RUN=_run_length(device))


def fill(device: DeviceInfo, tensor: Tensor, distribution: Distribution, seed: int) -> list[Launch]:
    rare = distribution.rare or Rare(0, 0, 0)
    argument = _Distribution(
        inner=distribution.inner,
        channels=distribution.channels,
        key=_key(seed, tensor.name),
        drift_key=_key(seed, f"centres of {distribution.centres}"),
        levels=len(distribution.ladder),
        either_sign=distribution.either_sign,
        whole=distribution.whole,
        rare_below=_threshold(rare.share),
        nan_below=_threshold(distribution.nan_share),
        rare_low=rare.low,
        rare_width=rare.high - rare.low,
        low=distribution.low,
        width=distribution.high - distribution.low,
        drift=distribution.drift,
        subnormal_share=distribution.subnormal_share,
        smallest_normal=tensor.dtype.smallest_normal,
        ladder=distribution.ladder,
    )
    source, run = fill_kernel(device, tensor.dtype), _run_length(device)
    count, step = tensor.extent, most_blocks(_THREADS) * _THREADS * run
    ranges = ((start, min(start + step, count)) for start in range(0, count, step))
    return [
        Launch(
            source,
            ceil_div(end - start, run * _THREADS),
            _THREADS,
            [tensor.name, c_uint64(start), c_uint64(end), argument],
        )
        for start, end in ranges
    ]


def fill_now(device: Device, address: int, tensor: Tensor, distribution: Distribution, seed: int) -> None:
    for launch in fill(device.info, tensor, distribution, seed):
        device.launcher(launch, {tensor.name: address})()
    device.synchronize()


def hold(timeout_ns: float) -> Launch:
    return Launch(kernel("support/hold.hip", "hold"), 1, 1, ["latch", c_uint64(int(timeout_ns))])


def flush(size: int) -> Launch:
    steps = 8
    source = kernel("support/flush.hip", "flush", THREADS=_THREADS, STEPS=steps)
    return Launch(source, size // (16 * steps * _THREADS), _THREADS, ["zeros"])


def peak(device: DeviceInfo) -> tuple[Launch, int]:
    """A launch that runs at the peak fp32 rate, and its flops."""
    chains, rounds, blocks = 64, 1024, 8 * device.compute_units
    source = kernel("support/peak.hip", "peak", THREADS=_THREADS, CHAINS=chains)
    launch = Launch(source, blocks, _THREADS, ["sink", c_float(0.5), c_uint32(rounds)])
    return launch, 2 * chains * rounds * blocks * _THREADS


def matrix_peak(device: DeviceInfo, type_name: str | None) -> tuple[Launch, int] | None:
    """The same on the matrix units, if they take that type. It reads as many bytes of `data` as it has shared
    memory."""
    if not type_name or device.backend == "cpu" or not has_matrix_units(device):
        return None
    size = MATRIX_TYPES[type_name].size
    wgmma = is_hopper(device) and size == 2
    tiles, rounds, blocks = 16 if wgmma else 8, 256, 2 * device.compute_units
    constants = {"THREADS": _THREADS, "OWN_TILES": tiles, "WGMMA_PEAK": wgmma}
    source = kernel("support/matrix_peak.hip", "matrix_peak", TYPE=type_name, **constants)
    launch = Launch(source, blocks, _THREADS, ["sink", "data", c_uint32(rounds)], shared=tiles * 16 * 128)
    return launch, 2 * tiles * 16 * 16 * (128 // size) * rounds * blocks * _THREADS // device.wave


def kernels_of_every_run(device: DeviceInfo) -> list[Kernel]:
    """The kernels that a run may need, whatever its problem."""
    launches = hold(0), flush(1 << 20), peak(device)[0]
    return [fill_kernel(device, FP32), *(launch.kernel for launch in launches if isinstance(launch.kernel, Kernel))]
