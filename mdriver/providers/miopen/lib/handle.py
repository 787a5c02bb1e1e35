"""MIOpen's handle on our stream. Each job gets its own, since a handle's caches overlook parts of a problem."""

import ctypes
import statistics
from collections.abc import Callable

from mdriver.base.errors import RunError
from mdriver.core.plan import Call
from mdriver.providers.miopen.lib import settings
from mdriver.providers.miopen.lib.library import Library, load
from mdriver.providers.miopen.lib.signatures import symbol_of
from mdriver.runtime.device import Device

_PROFILED_CALLS = 3

_device: Device | None = None
_handle: "Handle | None" = None


def attach(device: Device) -> Library:
    global _device
    _device = device
    if device.info.backend != "hip":
        raise RunError(
            f"MIOpen needs an AMD GPU, and this is the {device.info.backend} back end; mdriver info says what hip lacks"
        )
    return load()


def current() -> "Handle":
    """It lasts as long as the device's scope in which it is first asked for."""
    global _handle
    assert _device, "the provider was not attached"
    if not _handle:
        _handle = Handle(attach(_device), _device)
        _device.on_release(_forget)
    return _handle


def _forget() -> None:
    global _handle
    _handle = None


class Handle:
    def __init__(self, library: Library, device: Device) -> None:
        self.library, self.device = library, device
        self._as_parameter_ = ctypes.c_void_p()
        self._scratch: dict[tuple[str, int], int] = {}
        library.call("CreateWithStream", ctypes.byref(self._as_parameter_), device.stream)
        device.on_release(lambda: library.call("Destroy", self))
        if (policy := settings.tuning_policy()) and library.has("SetTuningPolicy"):
            library.call("SetTuningPolicy", self, policy)

    def scratch(self, name: str, size: int) -> int:
        """Memory that keeps its content from call to call, which a workspace does not. Binding again reuses it."""
        if (key := (name, size)) not in self._scratch:
            self._scratch[key] = self.device.allocate(max(1, size))
            self.device.on_release(lambda: self._scratch.pop(key))
        return self._scratch[key]

    def call(self, name: str, *arguments: object) -> Call:
        """Of a function that takes the handle first."""
        run = repeatable(self.library, name, self, *arguments)
        return Call(run, implementation=lambda: symbol_of(name), own_time=lambda: self._kernel_time(run))

    def _kernel_time(self, run: Callable[[], None]) -> float:
        """As MIOpenDriver takes it. Meanwhile the library waits for each kernel."""
        times, time_ms = [], ctypes.c_float()
        self.library.call("EnableProfiling", self, True)
        try:
            for _ in range(_PROFILED_CALLS):
                run()
                self.library.call("GetKernelTime", self, ctypes.byref(time_ms))
                times.append(time_ms.value)
        finally:
            self.library.call("EnableProfiling", self, False)
        return statistics.fmean(times)


def repeatable(library: Library, name: str, *arguments: object) -> Callable[[], None]:
    """Only its first run listens for the library's reasons, so that the timed ones do nothing but call."""
    function, untried = library.function(name), True

    def run() -> None:
        nonlocal untried
        if untried:
            library.call(name, *arguments)
            untried = False
        elif status := function(*arguments):
            raise RunError(f"{library.failure(name, status)}, after its first call had succeeded")

    return run
