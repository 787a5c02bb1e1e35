"""Something that holds an open device and runs tasks on it: this process, or a worker."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from mdriver.base.progress import Progress, no_progress
from mdriver.harness.context import Context
from mdriver.harness.outcome import Report
from mdriver.providers.provider import Provider
from mdriver.runtime import backends
from mdriver.runtime.device import DeviceInfo, DeviceRequest

Answer = TypeVar("Answer")
OPENING_S = 300.0  # a runtime can hang on a device that an earlier kernel has wedged


class Cancelled(BaseException):
    """Ctrl-C, for a thread that it does not reach."""


CancelCheck = Callable[[], None]  # is called often during a wait, and may raise Cancelled
Task = Callable[[Context], Answer]  # picklable, like its answer


class Listener(NamedTuple):
    """How a task speaks to its caller before it ends."""

    report: Report = lambda result: None
    progress: Progress = no_progress


@dataclass(frozen=True)
class Setup:
    device: DeviceRequest
    providers: tuple[Provider, ...] = ()  # whose solvers will run
    libraries_search: bool = False  # whether they may search, and write their own databases
    opening_timeout_s: float = OPENING_S
    folder: Path | None = None  # a worker's working directory
    in_process: bool = False


class Opened(NamedTuple):
    info: DeviceInfo
    compiler: str
    device_count: int


class Runner(Protocol):
    opened: Opened

    def call(self, task: Task[Answer], timeout_s: float, listener: Listener) -> Answer:
        """Raises RunError if the task dies, or waits longer than `timeout_s` for the device at one time."""

    def renew(self) -> None:
        """The device may be unusable; the next task should get a fresh one."""

    def revive(self) -> None:
        """Opens that fresh one now. Raises if it cannot."""

    def close(self) -> None: ...


class InProcess:
    """No protection from a crash or a hang, but a debugger sees everything."""

    def __init__(self, setup: Setup) -> None:
        for provider in setup.providers:
            provider.set_up(setup.device.backend, setup.libraries_search)
        self.device, self._threads = backends.open_device(setup.device), setup.device.threads
        info = self.device.info
        self.opened = Opened(info, self.device.compiler.version, len(backends.devices(info.backend)))

    def call(self, task: Task[Answer], timeout_s: float, listener: Listener) -> Answer:
        return task(Context(self.device, self._threads, listener.report, listener.progress))

    def renew(self) -> None:
        """Only a new process could."""

    revive = renew

    def close(self) -> None:
        self.device.close()
