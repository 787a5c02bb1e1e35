"""Work that a forked command is spared. `Driver.fresh` takes none of these, and `--no-shortcuts` only the server's."""

import contextlib
import dataclasses
import functools
import gc
import importlib.metadata
from ctypes import c_uint32

from tests.support.injections import set_constant, wrap

UNOPTIMISED = ("-O0",)
_LITTLE_WORK = 1_000_000  # bytes and flops of one call


def remember_what_is_installed():
    """In the server. Searching for the headers of mdriver's own kernels would take half of a small command's time."""
    from mdriver import kernels
    from mdriver.runtime.cpu.compiler import EXECUTOR, HostCompiler

    known = {}

    def remember(method):
        @wrap(f"mdriver.runtime.source.Kernel.{method}")
        def remembered(original, kernel, *more):
            if kernel is not EXECUTOR and not str(kernel.source).startswith(f"{kernels._HERE}/"):
                return original(kernel, *more)
            if (key := (method, kernel.source, kernel.include_dirs, *more)) not in known:
                known[key] = original(kernel, *more)
            return known[key]

    remember("source_digest"), remember("has_computed_include")
    for kernel in (EXECUTOR, *(kernels.kernel(source, "any") for source in kernels._HERE.rglob("*.hip"))):
        kernel.source_digest(), kernel.source_digest(HostCompiler.own_sources), kernel.has_computed_include()

    set_constant("importlib.metadata.version", functools.cache(importlib.metadata.version))
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        importlib.metadata.version("ziglang")


def do_without_a_worker():
    """The second fork would take a third of a small command's time."""
    from mdriver.session.runner import InProcess

    set_constant("mdriver.session.session.Worker", lambda setup, check_cancelled: InProcess(setup))


def compile_small_problems_unoptimised():
    """On cpu, where clang takes far longer than such a kernel runs. This halves it."""
    from mdriver.core.problem import least_bytes

    @wrap("mdriver.harness.run.run_or_raise")
    def run(original, job, context):
        compiler = context.device.compiler
        if context.device.info.backend != "cpu" or least_bytes(job.problem) + job.problem.flops > _LITTLE_WORK:
            return original(job, context)
        usual, compiler.options = compiler.options, (*compiler.options, *UNOPTIMISED)
        try:
            return original(job, context)
        finally:
            compiler.options = usual


def measure_the_host_briefly():
    """Its free memory once, its peak by a short loop, and a cold cache by a small flush."""
    from mdriver.base import machine

    machine.free_memory = functools.cache(machine.free_memory)

    @wrap("mdriver.kernels.support.peak")
    def peak(original, device):
        launch, flops = original(device)
        *others, rounds = launch.arguments
        return dataclasses.replace(launch, arguments=[*others, c_uint32(1)]), flops // rounds.value

    @wrap("mdriver.harness.timing.timer.flush_bytes")
    def flush_bytes(original, device):
        return 1 << 20 if device.backend == "cpu" else original(device)


def repeat_twice():
    """The tests of repeats take the usual number."""
    set_constant("mdriver.harness.probes.same_inputs.REPEATS", 2)


def fork_the_stand_in():
    """In place of the new interpreter that its library would start."""

    @wrap("mdriver.runtime.amd.library._load_runtime")
    def load_runtime(original):
        from tests.support.hip_standin.device import fork_device

        fork_device()
        return original()


ALL = (do_without_a_worker, compile_small_problems_unoptimised, measure_the_host_briefly, repeat_twice, gc.disable)
