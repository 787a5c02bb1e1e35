"""One job, stage by stage. Each stage's result goes to `context.report`."""

import math
from dataclasses import replace

import numpy as np

from mdriver.base.errors import StrayAccessError, WaitTimedOut, explained
from mdriver.base.progress import Counter
from mdriver.base.status import Status
from mdriver.core.conditions import Coverage
from mdriver.core.problem import inputs_of
from mdriver.core.tensor import Role
from mdriver.harness import dump, raw_files
from mdriver.harness.access_check import traced
from mdriver.harness.bench import Bench, open_bench
from mdriver.harness.context import Context
from mdriver.harness.job import LOADING_S, Job
from mdriver.harness.outcome import FilesRead, GaveUp, Result, Started, Stopped, Tested, Verified, WarmedUp
from mdriver.harness.stages.baseline import time_baseline
from mdriver.harness.stages.plan import Plans, plan_job
from mdriver.harness.stages.select import BuffersDamaged, select
from mdriver.harness.stages.store import store_winners
from mdriver.harness.stages.time import reference_and_allowances, time_winner
from mdriver.harness.stages.verify import probe, verify
from mdriver.harness.timing.floor import measure_floor
from mdriver.harness.timing.timer import Stopwatch, Timer
from mdriver.harness.under_test import UnderTest
from mdriver.harness.verification.digests import Digests
from mdriver.host_ref import reference_for
from mdriver.host_ref.lib.reference import Expect
from mdriver.runtime import wait_limit

_COMPILING_S = 600.0


def run_job(job: Job, context: Context) -> None:
    """Whatever goes wrong is reported too."""
    try:
        run_or_raise(job, context)
    except Exception as cause:
        if isinstance(cause, WaitTimedOut):
            context.report(GaveUp())
        context.report(Stopped.by(explained(cause)))
    for provider in job.providers:
        context.report(FilesRead(provider.files_read()))


def run_or_raise(job: Job, context: Context) -> None:
    if job.warm_up:
        context.report(Started())
        with Stopwatch() as warm_up:
            run_or_raise(job.warm_up, replace(context, report=lambda result: None))
        context.report(WarmedUp(warm_up.ms))
    context.device.lock.limit_s = job.timeout_s
    context.device.longest_wait_s = wait_limit.longest_s(job.timeout_s, job.selection.avoids_waits)
    compiling_s = _COMPILING_S if job.timeout_s is None else LOADING_S
    context.device.watchdog.compiling_s = math.inf if job.libraries_search else compiling_s  # tuning takes hours
    with context.device.scope():
        plans = plan_job(job, context)
        job = plans.job
        context.report(Started())
        Counter(context.progress, "compiling")
        timer = Timer(context.device, job.timing, context.progress)
        with open_bench(job, context, timer, plans.workspace, plans.threads) as bench:
            intact = _test_guarded(bench, plans)
        if intact and job.timing.floor:  # its buffers take the place of the problem's
            context.report(measure_floor(context.device, timer, job.problem))


def _test_guarded(bench: Bench, plans: Plans) -> bool:
    """Says whether it came to the end. A plan that strays outside its buffers has a wrong result, not a crash."""
    try:
        _test(bench, plans)
    except BuffersDamaged as error:
        damage = error.damage
    except StrayAccessError as error:
        if not (blamed := bench.memory.blame(error)):
            raise
        damage = [blamed]
        if plans.dump_path:
            dump.write_dump(plans.dump_path, bench.memory, (), None)
    else:
        return True
    bench.context.report(Verified(damage=damage))
    return False


def _test(bench: Bench, plans: Plans) -> None:
    job, report = bench.job, bench.context.report
    if job.checking.verify and job.data.members and _loads_what_would_be_generated(bench, plans):
        bench = replace(bench, job=(job := replace(job, data=replace(job.data, files={}, members={}))))
    reference = reference_for(job.problem, job.conditions)
    standings = select(bench, plans, reference)
    solver, plan = standings[0].candidate.solver, standings[0].plan
    subject = time_winner(bench, solver, plan, reference)

    report(verified := verify(bench, subject))
    _save_raw_files(bench)
    _dump(plans, subject.tested, with_reference=bool(verified.checks))
    if verified.status is Status.PASSED and job.checking.probes:
        for verified in probe(bench, subject, plans.producers):
            report(replace(verified, damage=traced(bench, plan, verified.damage)))
        if verified.status is Status.FAILED:
            _dump(plans, subject.tested, with_reference=True)
    report(Tested())

    if job.stores_winners and job.checking.verify and not verified.faults and not job.selection.only_lists:
        store_winners(bench, plans, standings)
    if plans.baseline:
        if job.checking.verify:  # it is timed on the same data as the plan was
            bench.memory.shift(False)
            bench.fill(subject.reference, plans.producers)
            bench.prepare_inputs(subject.reference)
        report(time_baseline(bench, plans.baseline))


def _loads_what_would_be_generated(bench: Bench, plans: Plans) -> bool:
    """As from a dump. Such data keep the sharper bounds of generated ones, and so give the very same result."""
    job = bench.job
    if len(job.data.members) < len(inputs_of(job.problem)):
        return False
    generated = reference_for(job.problem, replace(job.conditions, loaded=frozenset()))
    generated, granted = reference_and_allowances(job, plans.candidates.plans[0], generated)
    bench.fill(generated, plans.producers)
    bench.prepare_inputs(generated.allowing(granted))
    digests = Digests(bench)
    before = digests.of(Role.INPUT)
    bench.load(reference_for(job.problem, job.conditions))
    return digests.of(Role.INPUT) == before


def _save_raw_files(bench: Bench) -> None:
    dumps = bench.job.dumps
    bench.begin("finishing")
    for name, path in dumps.tensors.items():
        raw_files.save(path, bench.memory, name, dumps.flag)
        bench.context.report(Result(notes=[f"Wrote output to file {path}"]))


def _dump(plans: Plans, tested: UnderTest, with_reference: bool) -> None:
    """The reference is of every element, even if the check was sampled."""
    bench, job, checked = tested.bench, tested.bench.job, tested.reference

    def compute(expect: Expect) -> None:
        in_full = reference_for(job.problem, replace(job.conditions, coverage=Coverage.FULL))
        with np.errstate(all="ignore"):
            chains = tested.plan.chains(job.problem)
            in_full.on(checked.probe, checked.data).compute(bench.memory, bench.workers, chains, expect)

    if plans.dump_path:
        bench.begin("dumping")
        dump.write_dump(plans.dump_path, bench.memory, tested.unchecked, compute if with_reference else None)
