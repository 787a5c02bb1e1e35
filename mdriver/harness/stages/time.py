"""Times the plan under test, and leaves the results of one further call in its buffers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from mdriver.core.allowance import Allowance, Allowances, allowances_named
from mdriver.core.plan import Plan
from mdriver.core.probe import Probe
from mdriver.core.problem import outputs_of
from mdriver.core.solver import Solver
from mdriver.harness.access_check import check_accesses
from mdriver.harness.bench import Bench
from mdriver.harness.job import Job
from mdriver.harness.outcome import Result, Timed, TimedByLibrary
from mdriver.harness.timing.launches import time_launches
from mdriver.harness.timing.timer import Stopwatch
from mdriver.harness.under_test import UnderTest
from mdriver.harness.verification.digests import Kept
from mdriver.harness.verification.verifier import Verifier
from mdriver.host_ref.lib.reference import Reference


@dataclass(frozen=True)
class ToVerify:
    tested: UnderTest
    reference: Reference
    verifier: Verifier | None  # it has seen the inputs before the first call
    earlier: Sequence[Kept]  # calls whose outputs should equal those of the checked one


def reference_and_allowances(job: Job, plan: Plan, reference: Reference) -> tuple[Reference, Allowances]:
    checking = job.checking
    narrowing = replace(plan.narrowing, parts=None) if Allowance.NARROW_SUMS in checking.allow else plan.narrowing
    granted = allowances_named([*checking.allow, *(() if checking.strict else plan.allow)])
    return reference.for_plan(max(plan.chains(job.problem).values()), plan.magnification, narrowing), granted


def time_winner(bench: Bench, solver: Solver[Any], plan: Plan, reference: Reference) -> ToVerify:
    job, checking, device, timer = bench.job, bench.job.checking, bench.context.device, bench.timer
    reference, granted = reference_and_allowances(job, plan, reference)
    inspected = checking.verify or job.dumps.npz_folder or job.dumps.tensors
    if inspected or reference.loaded:
        bench.begin("preparing the inputs")
        bench.prepare_inputs(reference.allowing(granted))
    verifier = Verifier(bench, plan.chains(job.problem), granted) if checking.verify else None
    digests = verifier.digests if verifier and Probe.REPEAT in checking.probes else None
    earlier: list[Kept] = []

    if verifier:
        check_accesses(bench, plan)
    bench.begin("compiling")
    call = bench.prepare(plan, job.selection.solver)
    with timer.exclusive("warming up"):
        if digests:  # the usual warm-up follows, so that the samples meet what they would without verification
            with Stopwatch() as first_ever:
                call.run()
                device.synchronize()
            call.collect_results()
            earlier.append(digests.keep("the first call ever"))
        with Stopwatch() as warm_up:
            work = timer.ready(call.run, call.warm_ups)
        samples = bench.measure(call, work, "timing")
        clocks = device.clocks()
        wall_ms = timer.wall_ms(work, lambda: bench.before_each(call)) if job.timing.wall else None
        first_call_ms = (first_ever if digests else warm_up).ms
        bench.context.report(Timed(samples, call.implementation(), first_call_ms, wall_ms, clocks))
        if digests and (job.timing.poison_each_call or not any(t.starts_as for t in outputs_of(job.problem))):
            call.collect_results()
            earlier.append(digests.keep("the last timed call", earlier[0]))
        if call.own_time:
            bench.context.report(TimedByLibrary(call.own_time()))

        if job.timing.each_launch:
            bench.context.report(time_launches(bench, plan, call))

        tested = UnderTest(bench, solver, plan, call, work, reference)
        if inspected:
            bench.memory.reset()
            bench.set_up(call)
            tested.call()
            bench.context.report(Result(notes=call.remarks()))
    if verifier:
        verifier.unchecked = tested.unchecked
    return ToVerify(tested, reference, verifier, earlier)
