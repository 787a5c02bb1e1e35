"""The contract that every back end fulfils."""

import contextlib
import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from mdriver.errors import RunError
from mdriver.runtime.compiler import Compiler
from mdriver.runtime.source import Kernel

Work = Callable[[], None]  # queues something on the device's stream
Argument = Any  # a ctypes scalar, array or structure
Handle = Any  # a back end's own function or event


class UnavailableError(RunError):
    """A back end has no device. `installed` says that its vendor's runtime did load."""

    def __init__(self, message: str, installed: bool = False) -> None:
        super().__init__(message)
        self.installed = installed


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


class PackedArguments:
    """Kernel arguments in one buffer, laid out by C's rules as the kernel expects them."""

    def __init__(self, arguments: Sequence[Argument]) -> None:
        self.offsets: list[int] = []
        packed = b""
        for argument in arguments:
            packed += bytes(-len(packed) % ctypes.alignment(argument))
            self.offsets.append(len(packed))
            packed += bytes(argument)
        self._buffer = ctypes.create_string_buffer(packed)
        self.address = ctypes.addressof(self._buffer)
        self.size = len(packed)


class Device(ABC):
    """One device with one stream. Whatever is acquired is released when the innermost `scope` ends."""

    info: DeviceInfo
    compiler: Compiler
    stream: int = 0  # the native handle, for a peer library to queue its work on

    def __init__(self) -> None:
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

    def close(self) -> None:
        self._release(0)

    def on_release(self, release: Callable[[], object]) -> None:
        self._releases.append(release)

    def _release(self, depth: int) -> list[RunError]:
        errors = []
        self.on_release(self.synchronize)  # runs first: queued work may still use what is about to go
        while len(self._releases) > depth:
            try:
                self._releases.pop()()
            except RunError as error:
                errors.append(error)
        return errors

    def launcher(self, kernel: Kernel, blocks: int, threads: int, *arguments: Argument, shared: int = 0) -> Work:
        """Compiles and loads a kernel, and returns the function that queues it on a one-dimensional grid."""
        function = self.load(self.compiler.build(kernel), kernel.name)
        return self.bind(function, blocks, threads, shared, PackedArguments(arguments))

    def submit(self, work: Work) -> None:
        """Runs another library's work so that `capture` sees it. On a GPU, using `stream` is enough for that."""
        work()

    @abstractmethod
    def load(self, image: bytes, name: str) -> Handle: ...

    @abstractmethod
    def bind(self, function: Handle, blocks: int, threads: int, shared: int, arguments: PackedArguments) -> Work: ...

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
    def queue_copy(self, target: int, source: int, size: int) -> None: ...

    @abstractmethod
    def queue_set(self, address: int, byte: int, size: int) -> None: ...

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def event(self) -> Handle: ...

    @abstractmethod
    def queue_event(self, event: Handle) -> None: ...

    @abstractmethod
    def elapsed_ms(self, start: Handle, stop: Handle) -> float:
        """The time between two events that have both happened."""

    @abstractmethod
    def capture(self, work: Work) -> Work:
        """Records what `work` queues as a graph, without running it, and returns the function that replays it."""
