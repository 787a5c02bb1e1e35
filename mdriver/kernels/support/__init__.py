"""The harness's own kernels: making data, holding the stream, flushing caches, finding the peak rate."""

import ctypes
import hashlib

from mdriver.host_ref.data import Distribution
from mdriver.integers import ceil_div
from mdriver.kernels import kernel
from mdriver.ops.tensor import Tensor
from mdriver.runtime.device import Device, Work

_THREADS = 256


class _Distribution(ctypes.Structure):
    _fields_ = (
        ("inner", ctypes.c_uint64),
        ("channels", ctypes.c_uint64),
        ("key", ctypes.c_uint32),
        ("drift_key", ctypes.c_uint32),
        ("levels", ctypes.c_uint32),
        ("either_sign", ctypes.c_uint32),
        ("low", ctypes.c_float),
        ("width", ctypes.c_float),
        ("drift", ctypes.c_float),
        ("ladder", ctypes.c_float * 7),
    )


class Latch(ctypes.Structure):
    _fields_ = (("open", ctypes.c_uint32), ("timed_out", ctypes.c_uint32))


def _key(seed: int, stream: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed} {stream}".encode()).digest()[:4], "little")


def fill(device: Device, address: int, tensor: Tensor, distribution: Distribution, seed: int) -> Work:
    run = 256 if device.info.backend == "cpu" else 8  # adjacent elements for each thread: a fiber is costly to start
    argument = _Distribution(
        inner=distribution.inner,
        channels=distribution.channels,
        key=_key(seed, tensor.name),
        drift_key=_key(seed, f"centres of {distribution.centres}"),
        levels=len(distribution.ladder),
        either_sign=distribution.either_sign,
        low=distribution.low,
        width=distribution.high - distribution.low,
        drift=distribution.drift,
        ladder=distribution.ladder,
    )
    source = kernel("support/fill.hip", "fill", TYPE=tensor.dtype.name, THREADS=_THREADS, RUN=run)
    blocks = ceil_div(tensor.count, run * _THREADS)
    return device.launcher(source, blocks, _THREADS, ctypes.c_void_p(address), ctypes.c_uint64(tensor.count), argument)


def hold(device: Device, latch: int, patience_s: float) -> Work:
    patience_ns = ctypes.c_uint64(int(patience_s * 1e9))
    return device.launcher(kernel("support/hold.hip", "hold"), 1, 1, ctypes.c_void_p(latch), patience_ns)


def flush(device: Device, zeros: int, size: int) -> Work:
    steps = 8
    source = kernel("support/flush.hip", "flush", THREADS=_THREADS, STEPS=steps)
    return device.launcher(source, size // (16 * steps * _THREADS), _THREADS, ctypes.c_void_p(zeros))


def peak(device: Device) -> tuple[Work, int]:
    """The work, and its flops."""
    chains, rounds, blocks = 64, 1024, 8 * device.info.compute_units
    source = kernel("support/peak.hip", "peak", THREADS=_THREADS, CHAINS=chains)
    arguments = ctypes.c_void_p(device.allocate(4)), ctypes.c_float(0.5), ctypes.c_uint32(rounds)
    return device.launcher(source, blocks, _THREADS, *arguments), 2 * chains * rounds * blocks * _THREADS
