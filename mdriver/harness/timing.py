"""The one way in which anything is timed: our kernels, the peer and the floor. docs/timing.md gives the reasons."""

import contextlib
import statistics
import time
from dataclasses import dataclass

from mdriver.harness.progress import Counter, Progress
from mdriver.harness.record import Method
from mdriver.harness.settings import Settings
from mdriver.kernels import support
from mdriver.runtime.device import Device, DeviceInfo, Work

_HOLD_PATIENCE_NS = 1e9


def flush_bytes(device: DeviceInfo) -> int:
    return max(256 << 20, 4 * device.cache_bytes, 4 * device.outer_cache_bytes)


@dataclass(frozen=True)
class Timing:
    samples_ms: list[float]
    method: Method

    @property
    def median_ms(self) -> float:
        return statistics.median(self.samples_ms)


class _Hold:
    """A kernel that keeps the stream busy while a sample is queued behind it."""

    def __init__(self, device: Device, host_address: int, device_address: int) -> None:
        self.latch = support.Latch.from_address(host_address)
        self._queue = device.launcher(support.hold(_HOLD_PATIENCE_NS * device.clock_speed), {"latch": device_address})
        with self:  # its own first launch must not fall into a sample
            pass
        device.synchronize()

    def __enter__(self) -> None:
        self.latch.open = self.latch.timed_out = 0
        self._queue()

    def __exit__(self, *error: object) -> None:
        self.latch.open = 1


class Timer:
    def __init__(self, device: Device, settings: Settings, progress: Progress) -> None:
        self._device, self._settings, self._progress = device, settings, progress
        self._events = device.event(), device.event()
        self._flush = self._make_flush() if settings.cold else lambda: None
        self.before_each_call: Work = lambda: None  # is not timed
        mapped = device.mapped_memory(64) if settings.hold else None
        self._hold = _Hold(device, *mapped) if mapped else None

    def _make_flush(self) -> Work:
        size = flush_bytes(self._device.info)
        zeros = self._device.allocate(size)
        self._device.queue_set(zeros, 0, size)
        return self._device.launcher(support.flush(size), {"zeros": zeros})

    def ready(self, work: Work) -> Work:
        """Warms the work up, and returns it in the form in which it is timed."""
        work()
        self._device.synchronize()
        if self._settings.graph:
            work = self._device.capture(work)
            work()
            self._device.synchronize()
        return work

    def measure(self, work: Work, stage: str, count: int | None = None) -> Timing:
        """Times work that `ready` returned."""
        count = count or self._settings.iterations
        if self._hold:
            samples = self._samples(work, Counter(self._progress, stage, count), count, self._hold)
            if len(samples) == count:
                return Timing(samples, self._method("held"))
        hold = "none" if self._device.info.backend == "cpu" else "timed out" if self._hold else "off"
        return Timing(self._samples(work, Counter(self._progress, stage, count), count, None), self._method(hold))

    def wall_ms(self, work: Work) -> float:
        """The mean time of a call and the wait for it, on the host's clock. Like the original, one call fewer."""
        times = []
        for _ in range(max(1, self._settings.iterations - 1)):
            self.before_each_call()
            self._flush()
            self._device.synchronize()
            start = time.perf_counter()
            work()
            self._device.synchronize()
            times.append(time.perf_counter() - start)
        return 1e3 * statistics.fmean(times)

    def _samples(self, work: Work, counter: Counter, count: int, hold: _Hold | None) -> list[float]:
        """Stops short if the hold times out."""
        device, (start, stop) = self._device, self._events
        samples: list[float] = []
        for _ in range(count):
            self.before_each_call()
            self._flush()
            with hold or contextlib.nullcontext():
                device.queue_event(start)
                work()
                device.queue_event(stop)
            device.synchronize()
            if hold and hold.latch.timed_out:
                break
            samples.append(device.elapsed_ms(start, stop))
            counter.advance()
        return samples

    def _method(self, hold: str) -> Method:
        clock = "host" if self._device.info.backend == "cpu" else "events"
        return Method(clock, hold, "cold" if self._settings.cold else "warm", self._settings.graph)
