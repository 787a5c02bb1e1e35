"""What the two vendors' back ends share."""

import contextlib
import threading
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from mdriver.base.errors import RunError
from mdriver.runtime.clocks import Clocks, clock_reader
from mdriver.runtime.device import Device, DeviceInfo, Handle, Runs, Work

_LONGEST_PITCH = 1 << 28  # the runtimes refuse one of 2^31, and hip may use a multiple of ours
_thread = threading.local()


def bus_id(domain: int, bus: int, slot: int) -> str:
    """The parts of a partitioned GPU share one, as they share its power and its memory."""
    return f"{domain:04x}:{bus:02x}:{slot:02x}"


class GpuDevice(Device):
    def __init__(self, info: DeviceInfo, call: Callable[..., Any]) -> None:
        """`call` calls the vendor's function of a given name, and checks its status."""
        super().__init__(info)
        self._vendors_call = call
        self._read_clocks = clock_reader(info.backend, info.bus_id)

    def clocks(self) -> Clocks | None:
        return self._read_clocks()

    def make_current(self) -> None:
        self._set_current()
        _thread.device = self

    def download(self, host_address: int, address: int, size: int) -> None:
        self.make_current()
        self._copy_out(host_address, address, size)

    def download_runs(self, host_address: int, runs: Runs) -> None:
        if getattr(_thread, "device", None) is not self:  # each call costs a turn at the interpreter's lock
            self.make_current()
        if runs.number > 1 and runs.pitch <= _LONGEST_PITCH:
            self._copy_runs_out(host_address, runs)
            return
        for run in range(runs.number):
            self._copy_out(host_address + run * runs.size, runs.address + run * runs.pitch, runs.size)

    @abstractmethod
    def _set_current(self) -> None: ...

    @abstractmethod
    def _copy_out(self, host_address: int, address: int, size: int) -> None:
        """This and the next wait for queued work, and for the copy."""

    @abstractmethod
    def _copy_runs_out(self, host_address: int, runs: Runs) -> None: ...

    def _call(self, name: str, *arguments: object) -> Any:
        """Under the time-out, because on a wedged device any call may hang."""
        self.watchdog.count_waiting(+1)
        try:
            return self._vendors_call(name, *arguments)
        finally:
            self.watchdog.count_waiting(-1)

    def _acquire(self, create: str, destroy: str, *arguments: object) -> Handle:
        handle = self._call(create, *arguments)
        self.on_release(lambda: self._call(destroy, handle))
        return handle

    def _keep_alive(self, *objects: object) -> None:
        """For host memory that the runtime knows only by its address."""
        self.on_release(lambda: objects)

    @staticmethod
    def _record(work: Work, end_capture: Callable[[], Handle]) -> Handle:
        try:
            work()
        except BaseException:
            with contextlib.suppress(RunError):  # the capture must end, but the first error is the one that explains
                end_capture()
            raise
        return end_capture()
