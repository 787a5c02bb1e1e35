"""Something that holds an open device and runs tasks on it: this process, or a worker."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from mdriver.base.progress import Progress, no_progress
from mdriver.runtime import backends
from mdriver.runtime.device import Device, DeviceInfo, DeviceRequest

Result = TypeVar("Result")
OPENING_S = 300.0  # a runtime can hang on a device that an earlier kernel has wedged


class Cancelled(BaseException):
    """Ctrl-C, for a thread that it does not reach."""


Heed = Callable[[], None]  # is called often during a wait, and may raise Cancelled


class Reports(NamedTuple):
    """How a task speaks to its caller before it ends."""

    progress: Progress = no_progress
    interim: Callable[[Any], None] = lambda value: None  # what should be known of it, if it never ends


Task = Callable[[Device, Reports], Result]  # picklable, like its result


@dataclass(frozen=True)
class Setup:
    device: DeviceRequest
    peer: bool = False  # whether PyTorch will run
    peer_search: bool = False
    patience_s: float = OPENING_S
    folder: Path | None = None  # a worker's working directory


class Opened(NamedTuple):
    info: DeviceInfo
    compiler: str
    device_count: int


class Runner(Protocol):
    opened: Opened

    def call(self, task: Task[Result], patience_s: float, reports: Reports) -> Result:
        """Raises RunError if the task dies, or waits longer than `patience_s` for the device at one time."""

    def renew(self) -> None:
        """The device may be unusable; the next task should get a fresh one."""

    def revive(self) -> None:
        """Opens that fresh one now. Raises if it cannot."""

    def close(self) -> None: ...


class InProcess:
    """No protection from a crash or a hang, but a debugger sees everything."""

    def __init__(self, setup: Setup) -> None:
        if setup.peer:
            from mdriver.providers.torch import bridge

            bridge.get_ready(setup.device.backend, setup.peer_search)
        self.device = backends.open_device(setup.device)
        info = self.device.info
        self.opened = Opened(info, self.device.compiler.version, len(backends.devices(info.backend)))

    def call(self, task: Task[Result], patience_s: float, reports: Reports) -> Result:
        return task(self.device, reports)

    def renew(self) -> None:
        """Only a new process could."""

    revive = renew

    def close(self) -> None:
        self.device.close()
