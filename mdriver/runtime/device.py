"""The contract that every back end fulfils."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from mdriver.base.errors import MdriverError, RunError
from mdriver.runtime.clocks import Clocks
from mdriver.runtime.compiler import CodeSource
from mdriver.runtime.faults import AccessCheck
from mdriver.runtime.launch import WAIT_LIMIT, Buffers, Function, Launch, PackedArguments
from mdriver.runtime.lock import DeviceLock
from mdriver.runtime.source import CodeObject, Kernel
from mdriver.runtime.wait_limit import WaitLimit, longest_s
from mdriver.runtime.watchdog import Watchdog

Work = Callable[[], None]  # queues something on the device's stream
Handle = Any  # a back end's own function or event


class UnavailableError(RunError):
    """A back end has no device. `installed` says that the system has its vendor's runtime."""

    def __init__(self, message: str, installed: bool = False) -> None:
        super().__init__(message)
        self.installed = installed


@dataclass(frozen=True)
class DeviceRequest:
    backend: str | None = None  # None: the first that has a device
    index: int = 0
    threads: int = 1  # of the host
    clang: str | None = None
    kernel_dir: Path | None = None


@dataclass(frozen=True)
class DeviceInfo:
    backend: str
    index: int
    name: str
    arch: str
    compute_units: int  # at least this many blocks run at the same time
    wave: int
    shared_bytes: int  # the most that one block may use
    cache_bytes: int
    memory_bytes: int
    runtime: str
    outer_cache_bytes: int = 0  # a further cache between that one and memory
    bus_id: str = ""  # unlike `index`, the same for every process
    integrated: bool = False  # an APU

    @property
    def identity(self) -> str:
        return f"{self.backend}-{self.bus_id or self.index}"

    @property
    def largest_team(self) -> int:
        """Blocks that may wait for each other. On AMD with a margin, as shader engines differ in their units."""
        return max(1, self.compute_units * 7 // 8) if self.backend == "hip" else self.compute_units


class Runs(NamedTuple):
    """Of bytes on the device."""

    address: int
    size: int  # of each
    number: int = 1
    pitch: int = 0  # from the start of one to that of the next; no less than `size` if there are several


class Device(ABC):
    """One device with one stream. Whatever is acquired is released when the innermost `scope` ends."""

    compiler: CodeSource
    clock_speed: float = 1.0  # how far a kernel's clock_ns() advances in a nanosecond
    stream: int = 0  # the native handle, for a library to queue its work on
    capturing = False
    shares_host_memory = False  # as a GPU, whose buffers then leave less for the host
    shared_poison = 0  # if not 0, the byte with which shared memory starts, on a device that can see to that
    access_check: AccessCheck | None = None  # for users' kernels that are loaded meanwhile, on a device that can

    def __init__(self, info: DeviceInfo) -> None:
        self.info, self.lock, self.watchdog = info, DeviceLock(info.identity), Watchdog()
        self.longest_wait_s = longest_s()  # of a block for another
        self._wait_limit: WaitLimit | None = None
        self._releases: list[Callable[[], object]] = []

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        depth = len(self._releases)
        try:
            yield
        except BaseException:
            self._release(depth)  # after a fault every call fails; the first error is the one that explains
            raise
        if errors := self._release(depth):
            raise errors[0]

    def allocate_freely(self, size: int) -> tuple[int, Work]:
        """Memory that outlives any scope, and the function that frees it."""
        address = self.allocate(size)
        release = self._releases.pop()

        def free() -> None:
            self.watchdog.watch(release)

        return address, free

    def close(self) -> None:
        self._release(0)

    def on_release(self, release: Callable[[], object]) -> None:
        self._releases.append(release)

    def _release(self, depth: int) -> list[MdriverError]:
        errors = []
        self.on_release(self.synchronize)  # runs first: queued work may still use what is about to go
        while len(self._releases) > depth:
            try:
                self._releases.pop()()
            except MdriverError as error:
                errors.append(error)
        return errors

    def clocks(self) -> Clocks | None:
        return None

    def profiles(self) -> list[DeviceInfo]:
        """The devices whose plans may run on this one, the best first. Others matter only for precompiled code."""
        return [self.info]

    def function_of(self, kernel: Kernel | CodeObject) -> Function:
        return self.load(self.image_of(kernel), kernel.name)

    def launcher(self, launch: Launch, buffers: Buffers, function: Function | None = None) -> Work:
        """Checks a launch, and returns what queues it. Without a `function`, its kernel is compiled and loaded anew."""
        function = function or self.function_of(launch.kernel)
        arguments = PackedArguments(launch, {**buffers, WAIT_LIMIT: self._limit_waits()} if launch.waits else buffers)
        function.check(launch, arguments, self.info.shared_bytes)
        queue = self.bind(function.handle, launch, arguments)
        return lambda: self.watchdog.watch(queue, [launch.kernel.name])

    def _limit_waits(self) -> int:
        """All launches share one limit, so that they give up together. Returns its address."""
        if not self._wait_limit:
            on_host, on_device = self.mapped_memory(WaitLimit.SIZE) or (self.allocate(WaitLimit.SIZE),) * 2
            self._wait_limit = WaitLimit(on_host, on_device, self.longest_wait_s, self.clock_speed)
            self.on_release(lambda: setattr(self, "_wait_limit", None))
        return self._wait_limit.address

    def compile_ahead(self, launches: Iterable[Launch], threads: int) -> None:
        kernels = {repr(one.kernel): one.kernel for one in launches if isinstance(one.kernel, Kernel)}
        self.compiler.build_all(list(kernels.values()), threads)

    def make_current(self) -> None:  # noqa: B027 (only a GPU needs it)
        """Before a thread other than the one that opened the device uses it."""

    def image_of(self, kernel: Kernel | CodeObject) -> bytes:
        assert isinstance(kernel, Kernel), "a back end that takes code objects overrides this"
        return self.compiler.build(kernel)

    def submit(self, work: Work) -> None:
        """Runs another library's work so that `capture` sees it. On a GPU, using `stream` is enough for that."""
        work()

    def synchronize(self) -> None:
        self.watchdog.watch(self._wait)
        suspects = self.watchdog.activity.blame("")
        self.watchdog.clear()
        if self._wait_limit:
            self._wait_limit.check(suspects)

    def queue_timed(self, work: Work, start: Handle, stop: Handle) -> Handle:
        """Queues work between two events. Returns the event that marks its end, which is `stop` or a closer one."""
        self.queue_event(start)
        work()
        self.queue_event(stop)
        return stop

    def capture(self, work: Work) -> Work:
        """Records what `work` queues as a graph, without running it, and returns the function that replays it."""
        self.capturing = True
        try:
            replay, kernels = self._capture(work), list(self.watchdog.in_flight)
        finally:
            self.capturing = False
        return lambda: self.watchdog.watch(replay, kernels)

    @abstractmethod
    def load(self, image: bytes, name: str) -> Function: ...

    @abstractmethod
    def bind(self, function: Handle, launch: Launch, arguments: PackedArguments) -> Work: ...

    @abstractmethod
    def free_memory(self) -> int: ...

    @abstractmethod
    def allocate(self, size: int) -> int:
        """An address aligned to 256 bytes or more."""

    def fence(self, address: int, size: int) -> bool:
        """Makes any access to these pages raise StrayAccessError, if the device can; says whether it did."""
        return False

    def mapped_memory(self, size: int) -> tuple[int, int] | None:
        """Host and device address of memory that both see while a kernel runs; None where work is never queued."""
        return None

    @abstractmethod
    def upload(self, address: int, host_address: int, size: int) -> None:
        """Waits for queued work, then copies. Any thread may call it."""

    @abstractmethod
    def download(self, host_address: int, address: int, size: int) -> None:
        """Waits for queued work, then copies. Any thread may call it."""

    @abstractmethod
    def download_runs(self, host_address: int, runs: Runs) -> None:
        """Like `download`, and at little cost for each run. They arrive without the gaps."""

    @abstractmethod
    def queue_copy(self, target: int, source: int, size: int) -> None: ...

    @abstractmethod
    def queue_set(self, address: int, byte: int, size: int) -> None: ...

    @abstractmethod
    def _wait(self) -> None: ...

    @abstractmethod
    def event(self) -> Handle: ...

    @abstractmethod
    def queue_event(self, event: Handle) -> None: ...

    @abstractmethod
    def elapsed_ms(self, start: Handle, stop: Handle) -> float:
        """The time between two events that have both happened."""

    @abstractmethod
    def _capture(self, work: Work) -> Work: ...
