"""Work that a forked command is spared. `Driver.fresh` takes none of these, and `--no-shortcuts` only the server's."""

import contextlib
import copy
import dataclasses
import functools
import gc
import importlib.metadata
import itertools
from ctypes import c_uint32

from tests.support.injections import set_constant, wrap

# Of -O1, little is left but keeping variables in registers. That compiles as fast as -O0, and runs three times as fast.
_PASSES_LEFT_OUT = (
    "adce,alignment-from-assumptions,bdce,called-value-propagation,cg-profile,deadargelim,div-rem-pairs,early-cse",
    "float2int,function-attrs,globalopt,indvars,infer-alignment,inject-tli-mappings,inline,instcombine,instsimplify",
    "ipsccp,libcalls-shrinkwrap,licm,loop-deletion,loop-distribute,loop-idiom,loop-instsimplify,loop-load-elim",
    "loop-rotate,loop-simplifycfg,loop-sink,loop-unroll,loop-unroll-full,loop-vectorize,lower-expect,mem2reg",
    "memcpyopt,reassociate,recompute-globalsaa,sccp,simple-loop-unswitch,simplifycfg,tailcallelim,vector-combine",
    # Those of the code generator. Without x86-isel it takes the fast selector.
    "Canonicalize Freeze Instructions in Loops,Loop Strength Reduction,block-placement,branch-folder,break-false-deps",
    "codegenprepare,consthoist,dead-mi-elimination,early-machinelicm,expand-memcmp,lrshrink,machine-cp,machine-cse",
    "machine-latecleanup,machine-scheduler,machine-sink,machinelicm,mergeicmps,peephole-opt,postra-machine-sink",
    "shrink-wrap,stack-coloring,tailduplication,x86-cmov-conversion,x86-execution-domain-fix,x86-fixup-bw-insts",
    "x86-isel",
)
_LITTLE_WORK, _MUCH_WORK = 300_000, 30_000_000  # bytes and flops of one call
_VECTORISED = ("-O2",)  # with the checks of bounds still on


def _unoptimised():
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        if not importlib.metadata.version("ziglang").startswith("0.16."):  # whose clang may lack -opt-disable
            left_out = f"-mllvm=-opt-disable={','.join(_PASSES_LEFT_OUT)}"
            return "-O1", left_out, "-mllvm=-optimize-regalloc=0", "-Xclang", "-disable-lifetime-markers", "-w"
    return ("-O0",)


UNOPTIMISED = _unoptimised()


def remember_what_is_installed():
    """In the server. Searching for the headers of mdriver's own kernels would take half of a small command's time."""
    from mdriver import kernels, ops
    from mdriver.base import digests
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
    digests.of_mdriver(), ops.ops_by_base_arg()

    set_constant("importlib.metadata.version", functools.cache(importlib.metadata.version))
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        importlib.metadata.version("ziglang")


def do_without_a_worker():
    """The second fork would take a third of a small command's time."""
    from mdriver.session.runner import InProcess

    set_constant("mdriver.session.session.Worker", lambda setup, check_cancelled: InProcess(setup))


def optimise_by_the_amount_of_work():
    """On cpu. clang takes far longer than a small problem runs, so that is compiled in half the time."""
    from mdriver.core.problem import least_bytes

    @wrap("mdriver.harness.run.run_or_raise")
    def run(original, job, context):
        compiler, work = context.device.compiler, least_bytes(job.problem) + job.problem.flops
        if context.device.info.backend != "cpu" or _LITTLE_WORK < work < _MUCH_WORK:
            return original(job, context)
        usual = compiler.options
        compiler.options += UNOPTIMISED if work <= _LITTLE_WORK else _VECTORISED
        try:
            return original(job, context)
        finally:
            compiler.options = usual


def vectorise_the_harness_kernels():
    """On cpu. Every test shares their code, and they then fill and digest buffers three times as fast."""

    @wrap("mdriver.runtime.cpu.compiler.HostCompiler.build")
    def build(original, compiler, kernel):
        if kernel.source.parent.name == "support":
            compiler = copy.copy(compiler)
            for added in (UNOPTIMISED, _VECTORISED):
                if compiler.options[-len(added) :] == added:
                    compiler.options = compiler.options[: -len(added)]
            compiler.options += _VECTORISED
        return original(compiler, kernel)


def do_lone_tasks_in_place():
    """A small reference has one window, which takes less time than handing it to a thread."""
    import numpy as np

    @wrap("mdriver.host_ref.lib.workers.Workers.map")
    def map_items(original, workers, function, items):
        first = list(itertools.islice(items := iter(items), 2))
        if len(first) != 1:
            yield from original(workers, function, itertools.chain(first, items))
            return
        with np.errstate(all="ignore"), contextlib.ExitStack() as afterwards:  # NumPy as in a worker's thread
            afterwards.callback(np.setbufsize, np.setbufsize(1024))
            result = function(*first)
        yield result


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


def hold_briefly():
    """The stand-in runs its queue only while the host waits, so a hold that it finds closed will stay so."""
    set_constant("mdriver.harness.timing.timer._HOLD_TIMEOUT_NS", 1e6)


def fork_the_stand_in(*program):
    """In place of the new interpreter that its library would start. The argument is that of `fork_device`."""

    @wrap("mdriver.runtime.amd.library._load_runtime")
    def load_runtime(original):
        from tests.support.hip_standin.device import fork_device

        fork_device(*program)
        return original()


ALL = (
    do_without_a_worker,
    optimise_by_the_amount_of_work,
    vectorise_the_harness_kernels,
    do_lone_tasks_in_place,
    measure_the_host_briefly,
    repeat_twice,
    gc.disable,
)
