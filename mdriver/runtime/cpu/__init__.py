"""The host's CPU, running the same kernel source on fibers. Work is done at once, not queued."""

import ctypes
import dataclasses
import math
import os
import platform
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from mdriver.base import machine
from mdriver.base.errors import RunError, UsageError
from mdriver.base.files import memory_file
from mdriver.base.integers import ceil_div
from mdriver.runtime.cpu.compiler import EXECUTOR, HostCompiler, host_arch
from mdriver.runtime.cpu.failures import error_of
from mdriver.runtime.cpu.job import Failure, Job, Regions
from mdriver.runtime.cpu.memory import map_pages
from mdriver.runtime.cpu.program import Program
from mdriver.runtime.device import Device, DeviceInfo, DeviceRequest, Handle, Runs, Work
from mdriver.runtime.faults import AccessCheck, CheckTooSlow
from mdriver.runtime.launch import Function, Launch, PackedArguments, Parameter, most_blocks
from mdriver.runtime.source import CodeObject, Kernel, UsersKernel

_MAX_WORKERS = 24  # each maps up to 2048 stacks and guard pages, and Linux allows a process 65530 mappings
_Memory: Any = ctypes.c_char * (1 << 62)  # one type for every size, as ctypes keeps each that it makes
_libc = ctypes.CDLL(None)
_signal_handlers = threading.Lock()  # they belong to the process, and a launch replaces them


def devices() -> list[DeviceInfo]:
    wave = os.environ.get("MDRIVER_CPU_WAVE") or "64"
    if wave not in ("32", "64"):
        raise UsageError(f"MDRIVER_CPU_WAVE must be 32 or 64, not {wave!r}")
    info = DeviceInfo(
        backend="cpu",
        index=0,
        name=machine.cpu_model(),
        arch=f"{host_arch()}-wave{wave}",
        compute_units=min(machine.usable_cores(), _MAX_WORKERS),
        wave=int(wave),
        shared_bytes=128 << 10,
        cache_bytes=32 << 20,  # nominal; the cold-cache flush is several times larger
        memory_bytes=machine.total_memory(),
        runtime=f"Python {platform.python_version()}",
    )
    return [info]


def open_device(info: DeviceInfo, request: DeviceRequest) -> Device:
    seed = os.environ.get("MDRIVER_CPU_SHUFFLE") or "0"
    if not (seed.isdecimal() and int(seed) < 2**32):
        raise UsageError(f"MDRIVER_CPU_SHUFFLE must be a seed from 1 to {2**32 - 1}, or 0 for off, not {seed!r}")
    return CpuDevice(dataclasses.replace(info, compute_units=min(request.threads, _MAX_WORKERS)), int(seed))


@dataclasses.dataclass
class _Event:
    nanoseconds: int = 0


class CpuDevice(Device):
    compiler: HostCompiler

    def __init__(self, info: DeviceInfo, shuffle_seed: int) -> None:
        super().__init__(info)
        self.compiler = HostCompiler(host_arch(), info.wave, check_bounds=bool(shuffle_seed))
        self._shuffle_seed = shuffle_seed
        self._graph: list[Work] | None = None
        self._executor = self._open_library(self.compiler.build(EXECUTOR))
        self._executor.worker_size.restype = ctypes.c_size_t
        self._workers = [ctypes.c_void_p(self._map(self._executor.worker_size())) for _ in range(info.compute_units)]
        self._pool = ThreadPoolExecutor(info.compute_units)
        self.on_release(self._pool.shutdown)

    def _open_library(self, image: bytes) -> ctypes.CDLL:
        # From memory, so that neither a writable cache nor an executable /tmp is needed.
        try:
            file = memory_file()
            self.on_release(file.close)
            file.write(image)
            file.flush()
            library = ctypes.CDLL(f"/proc/self/fd/{file.fileno()}")
        except OSError as error:
            raise RunError(f"cannot load a compiled kernel: {error}") from error
        self.on_release(lambda: _libc.dlclose(ctypes.c_void_p(library._handle)))
        return library

    def _map(self, size: int, is_buffer: bool = False) -> int:
        address, unmap = map_pages(size, is_buffer)
        self.on_release(unmap)
        return address

    def submit(self, work: Work) -> None:
        if self._graph is None:
            work()
        else:
            self._graph.append(work)

    def image_of(self, kernel: Kernel | CodeObject) -> bytes:
        if self.access_check and isinstance(kernel, UsersKernel):
            return self.compiler.checking_accesses().build(kernel)
        return super().image_of(kernel)

    def load(self, image: bytes, name: str) -> Function:
        library = self._open_library(image)
        found = (ctypes.c_uint * 2 * library.mdriver_parameters(None))()
        library.mdriver_parameters(found)
        return Function(Program(library, image), [Parameter(*pair) for pair in found])

    def bind(self, function: Handle, launch: Launch, arguments: PackedArguments) -> Work:
        grid, block = launch.grid, launch.block
        blocks, threads = math.prod(grid), math.prod(block)
        if blocks > most_blocks(1):
            raise RunError(f"kernel {launch.kernel.name}: {blocks} blocks are more than the cpu back end can count")
        sizes = (grid, block, blocks, threads, self.info.wave, launch.shared)
        check = self.access_check if isinstance(launch.kernel, UsersKernel) else None

        def run() -> None:
            job = Job(
                function.entry, function.storage, arguments.address, *sizes, self._shuffle_seed, self.shared_poison
            )
            with _signal_handlers:
                if check:
                    packed = range(arguments.address, arguments.address + arguments.size)
                    job.global_regions = Regions.of([*check.buffers, function.memory, packed])
                    job.shared_regions = Regions.of(function.shared_variables(launch.shared))
                    self._run_in_time(job, check)
                else:
                    self._run(job)
            if job.failure not in (0, Failure.EXITED):
                raise error_of(job, function, launch)

        return lambda: self.submit(run)

    def _run_in_time(self, job: Job, check: AccessCheck) -> None:
        # The main thread's shared memory is on the heap, which Debian's Python has within an index's reach of null.
        running = self._pool.submit(self._run, job)
        try:
            wait([running], check.deadline - time.monotonic())
        finally:
            if not running.done():
                job.failure = job.failure or Failure.GIVEN_UP
            running.result()
        if job.failure == Failure.GIVEN_UP:
            raise CheckTooSlow

    def _run(self, job: Job) -> None:
        own, *others = self._workers[: job.blocks]
        running = []
        self._executor.catch_signals()
        try:
            for worker in others:
                running.append(self._pool.submit(self._executor.run_blocks, ctypes.byref(job), worker))
            self._executor.run_blocks(ctypes.byref(job), own)
        except BaseException:
            job.failure = 1  # Ctrl-C: the other threads stop at their next switch
            raise
        finally:
            if running := [one for one in running if not one.cancel()]:  # one that starts now would find no block
                wait(running)
            self._executor.restore_signals()

    def free_memory(self) -> int:
        return machine.free_memory()

    def allocate(self, size: int) -> int:
        return self._map(size, is_buffer=True)

    def fence(self, address: int, size: int) -> bool:
        return bool(_libc.mprotect(ctypes.c_void_p(address), ctypes.c_size_t(size), 0) == 0)

    def upload(self, address: int, host_address: int, size: int) -> None:
        ctypes.memmove(address, host_address, size)

    def download(self, host_address: int, address: int, size: int) -> None:
        ctypes.memmove(host_address, address, size)

    def download_runs(self, host_address: int, runs: Runs) -> None:
        if runs.number == 1:
            return self.download(host_address, runs.address, runs.size)
        import numpy as np

        word = math.gcd(runs.size, 8)
        target, source = (
            np.ndarray((runs.number, runs.size // word), f"u{word}", _Memory.from_address(address), 0, (pitch, word))
            for address, pitch in ((host_address, runs.size), (runs.address, runs.pitch))
        )
        target[...] = source

    def queue_copy(self, target: int, source: int, size: int) -> None:
        def copy() -> None:  # on every core, like the kernels whose floor it is
            step = max(1 << 20, ceil_div(size, len(self._workers)))
            pieces = [(target + at, source + at, min(step, size - at)) for at in range(0, size, step)]
            running = [self._pool.submit(ctypes.memmove, *piece) for piece in pieces[1:]]
            ctypes.memmove(*pieces[0])
            if running:
                wait(running)

        self.submit(copy)

    def queue_set(self, address: int, byte: int, size: int) -> None:
        def fill() -> None:
            ctypes.memset(address, byte, size)

        self.submit(fill)

    def _wait(self) -> None:
        """Nothing is ever pending."""

    def event(self) -> Handle:
        return _Event()

    def queue_event(self, event: Handle) -> None:
        event.nanoseconds = time.perf_counter_ns()

    def elapsed_ms(self, start: Handle, stop: Handle) -> float:
        return float(stop.nanoseconds - start.nanoseconds) / 1e6

    def _capture(self, work: Work) -> Work:
        graph = self._graph = []
        try:
            work()
        finally:
            self._graph = None

        def replay() -> None:
            for node in graph:
                node()

        return replay
