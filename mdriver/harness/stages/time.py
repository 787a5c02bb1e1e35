"""Times the plan under test, and leaves the results of one further call in its buffers."""

from dataclasses import dataclass

import numpy as np

from mdriver.core.plan import Chains, Plan
from mdriver.harness.bench import Bench
from mdriver.harness.outcome import Timed
from mdriver.harness.timing.timer import Stopwatch
from mdriver.harness.verification.verifier import Verifier
from mdriver.host_ref.lib.reference import Reference
from mdriver.runtime.device import Work


@dataclass(frozen=True)
class UnderTest:
    """The plan under test, as verification needs it."""

    call: Work  # runs it once, as it was timed, and waits
    reference: Reference
    chains: Chains
    has_workspace: bool
    verifier: Verifier | None  # it has seen the inputs before the first call


def time_winner(bench: Bench, plan: Plan, reference: Reference) -> UnderTest:
    job, device, timer = bench.job, bench.context.device, bench.timer
    chains = plan.chains(job.problem)
    inspected = job.checking.verify or job.dumps.npz_folder or job.dumps.tensors
    if inspected:
        bench.begin("preparing the inputs")
        with np.errstate(all="ignore"):  # as on the workers' threads
            reference.prepare(bench.memory, bench.workers, max(chains.values()))
    verifier = Verifier(bench.memory, bench.workers, bench.context.progress) if job.checking.verify else None

    bench.begin("compiling")
    call = bench.prepare(plan, job.selection.solver)
    with timer.exclusive("warming up"):
        with Stopwatch() as first_call:
            work = timer.ready(call.run)
        samples = bench.measure(work, "timing")
        wall_ms = timer.wall_ms(work, bench.before_each_call) if job.timing.wall else None
        bench.context.report(Timed(samples, call.implementation(), first_call.ms, wall_ms))

        def call_again() -> None:
            with device.lock.held():  # or it would slow another process's samples
                work()
                call.collect_results()
                device.synchronize()

        if inspected:
            # From a known state: running statistics are blended once however many calls were timed, and nothing
            # left by an earlier call can pass for this one's result.
            bench.memory.reset()
            call_again()
    return UnderTest(call_again, reference, chains, bool(plan.workspace), verifier)
