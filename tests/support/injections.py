"""Functions for `Driver.injecting`. They run in the forked command, ahead of mdriver, and its worker inherits them.

They travel by name, so they live in modules that import nothing heavy.
"""

import dataclasses
import os
import pkgutil
import resource
import signal
import sys
import time


def set_constant(name, value):
    """`name` is in full, as in mdriver.session.runner.OPENING_S, and must exist."""
    owner, _, attribute = name.rpartition(".")
    getattr(owner := pkgutil.resolve_name(owner), attribute)
    setattr(owner, attribute, value)


def wrap(name):
    """Decorates `function(original, *arguments)`, which then takes the place of the function of that name."""

    def replace(function):
        original = pkgutil.resolve_name(name)
        set_constant(name, lambda *arguments, **options: function(original, *arguments, **options))

    return replace


def forget_mdriver():
    """For a change that must come before the modules that read it as they are imported. Earlier injections go too."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "mdriver"]:
        del sys.modules[name]


def small_windows(elements):
    """So that a reference cuts even a small tensor into many pieces."""
    forget_mdriver()
    set_constant("mdriver.host_ref.lib.reference.WINDOW_ELEMENTS", elements)


def stop_after_planning():
    from mdriver.base.errors import UnsupportedError

    def stop(*arguments):
        raise UnsupportedError("stopped")

    set_constant("mdriver.harness.run.open_bench", stop)


def stop_all_passes_but(name):
    from mdriver.base.errors import UnsupportedError

    @wrap("mdriver.harness.run.plan_job")
    def plan_job(original, job, context):
        if job.problem.pass_name != name:
            raise UnsupportedError("stopped")
        return original(job, context)


def kill_the_worker():
    set_constant("mdriver.harness.run.time_winner", lambda *arguments: os.kill(os.getpid(), signal.SIGKILL))


def hide(*packages):
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        del sys.modules[name]
    sys.modules.update(dict.fromkeys(packages))


def use_kernels_in(folder):
    set_constant("mdriver.kernels._HERE", folder)
    set_constant("mdriver.kernels.INCLUDE", folder / "lib/include")


def move_x_far_from_zero(reference):
    @wrap(f"mdriver.host_ref.{reference}.distributions")
    def distributions(original, self):
        usual = original(self)
        return {**usual, "x": dataclasses.replace(usual["x"], drift=3000)}


def handicap_in_races(handicap):
    """In a race or a search, the least `handicap(plans, plan)` wins, however long the host stalls during a sample."""

    @wrap("mdriver.harness.stages.select.race")
    def race(original, candidates, time_plan, compile_ahead):
        def handicapped(one, plan, count):
            return time_plan(one, plan, count) + 1e9 * handicap(one.plans, plan)

        return original(candidates, handicapped, compile_ahead)


def set_times_in_races(times_ms):
    """By solver. Its plans are still launched."""

    @wrap("mdriver.harness.stages.select.race")
    def race(original, candidates, time_plan, compile_ahead):
        def as_given(one, plan, count):
            time_plan(one, plan, count)
            return times_ms[one.solver.name]

        return original(candidates, as_given, compile_ahead)


def set_estimate(solver, time_ms):
    set_constant(f"mdriver.kernels.{solver}.estimate_ms", lambda *arguments: time_ms)


def if_alone(plans, plan):
    return len(plans) == 1


def by_length_of_variant(plans, plan):
    return len(plan.variant)


def all_but_the_last(plans, plan):
    return plan is not plans[-1]


def the_default_plan(plans, plan):
    return plan is plans[0]


def lack_the_op(name):
    """As a release from before it."""
    from mdriver import ops

    op = ops.op_named(name)
    set_constant(f"mdriver.ops.{name}.OP", dataclasses.replace(op, base_args=(), unsupported=op.known_base_args))
    ops.all_ops.cache_clear(), ops.ops_by_base_arg.cache_clear()


def skip_the_strict_bound():
    @wrap("mdriver.harness.verification.judge.Judge.__init__")
    def init(original, self, granted):
        original(self, granted)
        self.needed = granted


def verify_until(flag_file):
    @wrap("mdriver.harness.verification.compare.Comparison.verdict")
    def verdict(original, *arguments):
        deadline = time.monotonic() + 60
        while not flag_file.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        return original(*arguments)


def spoil_the_cpus_memset_and_clock():
    @wrap("mdriver.runtime.cpu.CpuDevice.queue_set")
    def queue_set(original, device, address, byte, size):
        original(device, address, byte, size - 1)

    @wrap("mdriver.runtime.cpu.CpuDevice.elapsed_ms")
    def elapsed_ms(original, *arguments):
        return original(*arguments) / 10


def hide_cpu_features():
    @wrap("mdriver.base.machine.cpu_facts")
    def cpu_facts(original, key):
        return [] if key == "flags" else original(key)


def pretend_to_be(system, machine):
    set_constant("platform.system", lambda: system)
    set_constant("platform.machine", lambda: machine)


def limit_file_size(size):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def allow_core_files():
    resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)


def lack_memfd_create():
    vars(os).pop("memfd_create", None)


def take_the_tile(name):
    """For gemm and conv on the matrix units. `name` is the start of a tile's."""

    @wrap("mdriver.kernels.lib.tiles.portable.tiles")
    def tiles(original, *arguments):
        return [tile for tile in original(*arguments) if tile.name.startswith(name)]
