"""Puts the failure of a launch into words."""

import signal
from collections.abc import Iterator

from mdriver.base.errors import KernelError, StrayAccessError
from mdriver.runtime.cpu.job import Failure, Job
from mdriver.runtime.cpu.program import Program
from mdriver.runtime.faults import Access, BadAccessError
from mdriver.runtime.launch import Launch
from mdriver.runtime.source import UsersKernel

_NEAR_NULL = 1 << 36  # what a 32-bit index reaches
_NEAR_SHARED = 1 << 36
_NEAR_STACK = 128 << 10


def error_of(job: Job, program: Program, launch: Launch) -> KernelError:
    where = f"kernel {launch.kernel.name}, block {job.failed_block}"
    is_users, found = isinstance(launch.kernel, UsersKernel), job.access
    if job.failure == Failure.DIVERGED:
        at_half = is_users and job.wave == 64 and abs(job.first.thread - job.second.thread) == 32
        hint = "; for a kernel that takes a wave to have 32 lanes, set MDRIVER_CPU_WAVE=32" * at_half
        return KernelError(f"{where}: {job.first}, but {job.second}{hint}")
    if job.failure == Failure.ASSERTION:
        file, condition = (text.decode(errors="replace") for text in (job.assertion.file, job.assertion.condition))
        place = f"{file.removeprefix('./')}:{job.assertion.line}"
        return KernelError(f"{_culprit(job, launch, place)}: assertion failed: {condition}")
    if is_users:
        is_return_address = job.failure == Failure.BAD_ACCESS
        where = _culprit(job, launch, program.source_line(found.instruction - is_return_address))
    if job.failure == Failure.BAD_ACCESS or (is_users and job.failure == signal.SIGSEGV and job.knows_address):
        return _bad_access(
            Access(where, found.address, found.size, found.writes, found.alignment), job, program, launch
        )
    if job.failure == signal.SIGSEGV:
        return StrayAccessError(f"{where}: stray or misaligned access (address {found.address:#x})", found.address)
    if job.failure == signal.SIGILL:
        causes = "abort, __trap, or " * is_users + "an array index out of range"
        return KernelError(f"{where}: trapped ({causes})")
    if job.failure == signal.SIGFPE:
        return KernelError(f"{where}: SIGFPE (an integer division by zero, or one that overflows)")
    return KernelError(f"{where}: {signal.Signals(job.failure).name}")


def _culprit(job: Job, launch: Launch, place: str | None) -> str:
    block, thread = _position(job.failed_block, launch.grid), _position(job.failed_thread, launch.block)
    return f"kernel {launch.kernel.name}, block {block}, thread {thread}" + (f", at {place}" if place else "")


def _position(index: int, extent: tuple[int, int, int]) -> str:
    """With as many coordinates as the launch has."""
    x, y, z = extent
    return str(index if y == z == 1 else (index % x, index // x % y, index // x // y)[: 2 + (z > 1)])


def _bad_access(access: Access, job: Job, program: Program, launch: Launch) -> KernelError:
    """Blames the nearest memory. Which lie within reach of each other depends on the Python, and on chance."""
    if near := list(_near(access, job, program, launch)):
        _, place = min(near)
        return StrayAccessError(f"{access.culprit}: {access.what}, {place}", access.address)
    return BadAccessError(access)


def _near(access: Access, job: Job, program: Program, launch: Launch) -> Iterator[tuple[int, str]]:
    """For each memory that may have been meant, other than a buffer: its distance, and the place in its terms."""
    offset = (access.address + 2**63) % 2**64 - 2**63
    if abs(offset) < _NEAR_NULL:
        nulls = [str(number) for number, argument in enumerate(launch.arguments, start=1) if argument is None]
        hint = f" (the launch gives None for argument {' and '.join(nulls)})" if nulls else ""
        yield abs(offset), f"at offset {offset} of a null pointer{hint}"
    if (distance := abs(access.address - job.stack_top)) <= _NEAR_STACK:
        yield distance, "beyond the thread's local variables"
    if access.address in program.memory:
        yield 0, "in a constant or a __device__ variable"
    for offsets, name in program.shared_variables(launch.shared).items():
        variable = range(job.shared_start + offsets.start, job.shared_start + offsets.stop)
        if name and (distance := access.distance_to(variable)) < _NEAR_SHARED:
            yield distance, access.place_in(name, variable)
