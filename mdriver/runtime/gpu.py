"""What the two vendors' back ends share."""

import contextlib
from collections.abc import Callable
from typing import Any

from mdriver.base.errors import RunError
from mdriver.runtime.device import Device, DeviceInfo, Handle, Work


def bus_id(domain: int, bus: int, slot: int) -> str:
    """The parts of a partitioned GPU share one, as they share its power and its memory."""
    return f"{domain:04x}:{bus:02x}:{slot:02x}"


class GpuDevice(Device):
    def __init__(self, info: DeviceInfo, call: Callable[..., Any]) -> None:
        """`call` calls the vendor's function of a given name, and checks its status."""
        super().__init__(info)
        self._vendors_call = call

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
