"""The least time that a pass could take on this device."""

from mdriver.harness.timing import Timer
from mdriver.host_ref.data import Distribution
from mdriver.integers import ceil_div
from mdriver.kernels import support
from mdriver.ops.tensor import FP32, Role, Tensor
from mdriver.runtime.device import Device


def measure_floor(device: Device, timer: Timer, moved_bytes: int, flops: int) -> tuple[float, str]:
    """Milliseconds, and where the figure came from. Neither limit is measured with a solver."""
    data = Tensor("floor", Role.INPUT, FP32, (ceil_div(moved_bytes, 8),))  # a copy moves each byte twice
    source, target = device.allocate(data.size), device.allocate(data.size)
    support.fill_now(device, source, data, Distribution(-1, 1), seed=0)  # zeros can run faster than real data
    copy_ms = timer.measure(
        timer.ready(lambda: device.queue_copy(target, source, data.size)), "timing a copy"
    ).median_ms

    launch, their_flops = support.peak(device.info)
    multiply_adds = device.launcher(launch, {"sink": device.allocate(4)})
    flops_per_ms = their_flops / min(timer.measure(timer.ready(multiply_adds), "finding the peak", 3).samples_ms)
    copy = f"the runtime's device copy of {data.size} bytes"
    peak = f"{flops_per_ms / 1e9:.3f} TFLOP/s from a loop of fp32 multiply-adds"
    if copy_ms >= flops / flops_per_ms:
        return copy_ms, f"{copy}, which takes longer than the flops at {peak}"
    return flops / flops_per_ms, f"the flops at {peak}, which take longer than {copy}"
