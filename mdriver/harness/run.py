"""One problem, from allocation to verdict."""

import contextlib
from dataclasses import dataclass

import numpy as np

from mdriver import machine
from mdriver.errors import RunError, StrayAccessError, explained, size_text
from mdriver.harness import buffers, dump
from mdriver.harness.buffers import DeviceTensors
from mdriver.harness.choice import PlanChoice, choose_solver
from mdriver.harness.floor import measure_floor
from mdriver.harness.op import Implementation
from mdriver.harness.progress import Counter, Progress
from mdriver.harness.record import Record
from mdriver.harness.settings import Settings
from mdriver.harness.timing import Timer, Timing, flush_bytes
from mdriver.harness.verification import Verifier
from mdriver.host_ref.reference import SCRATCH_BYTES, Reference
from mdriver.host_ref.workers import Workers
from mdriver.kernels import support
from mdriver.ops.problem import Problem, least_bytes
from mdriver.ops.solver import Call, P, Plan
from mdriver.ops.tensor import Role
from mdriver.runtime.device import Device, Work


def run_problem(
    op: Implementation[P], problem: P, settings: Settings, device: Device, progress: Progress, record: Record
) -> bool:
    """Fills in the record as it goes, and says whether it came to the end. Whatever goes wrong is in the record."""
    try:
        with device.scope():
            _run(op, problem, settings, device, progress, record)
    except Exception as error:
        record.stop(explained(error))
        return False
    return True


def _run(
    op: Implementation[P], problem: P, settings: Settings, device: Device, progress: Progress, record: Record
) -> None:
    # All that can be refused is refused first.
    solver = choose_solver(op, problem, device.info, settings.solver)
    record.solver, record.kernels = solver.name, solver.owner
    _fit_memory(problem, [], settings, device)  # before planning, which takes longer the larger the problem is
    peer = choose_solver(op, problem, device.info, op.peer.name).plan(problem, device.info) if settings.peer else None
    choice = PlanChoice(solver, problem, device, settings.tuning, record.notes)
    threads = _fit_memory(problem, [*choice.candidates, *filter(None, [peer])], settings, device)
    dump_path = dump.dump_path(settings.dump, problem.pass_name, settings.force) if settings.dump else None

    Counter(progress, "compiling")
    timer = Timer(device, settings, progress)
    with device.scope(), contextlib.closing(Workers(threads)) as workers:
        workspace = max(plan.workspace for plan in choice.candidates)
        memory = DeviceTensors(device, problem.tensors, workspace, settings.buffer_check)
        bench = _Bench(problem, op.reference(problem), settings, device, memory, timer, workers, progress, record)
        bench.fill_inputs()
        try:
            bench.test(choice)
        except StrayAccessError as error:
            if not (damage := memory.blame(error.address)):
                raise
            record.damage.append(damage)
            _judge(record)
            return
        _judge(record)
        Counter(progress, "finishing")
        if record.status != "failed":
            choice.keep_winner()
        if dump_path:
            Counter(progress, "dumping")
            dump.write_dump(dump_path, memory)
        if peer:
            timing, call = bench.time(peer, "timing the peer")
            record.peer_implementation = call.implementation()
            record.peer, record.peer_ms, record.peer_timing = op.peer.owner, timing.median_ms, timing.method
    if settings.floor:  # its buffers take the place of the problem's
        Counter(progress, "finding the floor")
        record.floor_ms, record.floor_source = measure_floor(device, timer, least_bytes(problem), problem.flops)


def _fit_memory(problem: Problem, plans: list[Plan], settings: Settings, device: Device) -> int:
    """Refuses a problem that cannot fit. Returns how many threads have room to verify."""
    sizes = [max((plan.workspace for plan in plans), default=0), *(tensor.size for tensor in problem.tensors)]
    on_device = buffers.bytes_needed(sizes, settings.buffer_check)
    on_device += max((plan.own_memory() for plan in plans), default=0)
    on_device += flush_bytes(device.info) if settings.cold else 0
    on_host = SCRATCH_BYTES * settings.verify + dump.SCRATCH_BYTES * bool(settings.dump)
    if device.info.backend == "cpu":
        on_host += on_device
    else:
        _require("device", on_device, device.free_memory())
    spare = _require("host", on_host, machine.free_memory())
    return min(settings.threads, 1 + spare // (2 * SCRATCH_BYTES))


def _require(where: str, needed: int, free: int) -> int:
    if needed > free:
        raise RunError(f"not enough {where} memory: {size_text(needed)} needed, {size_text(free)} free")
    return free - needed


@dataclass
class _Bench:
    """A problem's buffers, and what is done on them."""

    problem: Problem
    reference: Reference
    settings: Settings
    device: Device
    memory: DeviceTensors
    timer: Timer
    workers: Workers
    progress: Progress
    record: Record

    def fill_inputs(self) -> None:
        Counter(self.progress, "making the inputs")
        distributions, seed = self.reference.distributions(), self.settings.seed
        for tensor in self.memory.having(Role.INPUT):
            support.fill_now(self.device, self.memory.addresses[tensor.name], tensor, distributions[tensor.name], seed)

    def test(self, choice: PlanChoice[P]) -> None:
        record, settings, memory = self.record, self.settings, self.memory
        plan = choice.pick(lambda plan, samples: self.time(plan, "searching", samples)[0].median_ms)
        if len(choice.candidates) > 1:
            self.fill_inputs()  # a faulty variant may have changed them, which the checksums could not show
        chain = self.problem.terms if plan.chain is None else plan.chain
        record.variant, record.tuned, record.chain = dict(plan.variant), choice.tuned, chain
        if settings.verify or settings.dump:
            Counter(self.progress, "preparing the inputs")
            with np.errstate(all="ignore"):  # as on the workers' threads
                self.reference.prepare(memory, self.workers, chain)
        verifier = Verifier(memory, self.workers, self.progress) if settings.verify else None

        Counter(self.progress, "compiling")
        memory.reset()
        call = plan.prepare(self.device, memory.addresses)
        Counter(self.progress, "warming up")
        work = self.timer.ready(call.run)
        record.implementation = call.implementation()
        timing = self._measure(work, "timing")
        record.samples_ms, record.time_ms, record.timing = timing.samples_ms, timing.median_ms, timing.method
        record.wall_ms = self.timer.wall_ms(work) if settings.wall else None

        def call_again() -> None:
            work()
            call.collect()
            self.device.synchronize()

        if verifier or settings.dump:
            # From a known state: running statistics are blended once however many calls were timed, and nothing
            # left by an earlier call can pass for this one's result.
            memory.reset()
            call_again()
        if verifier:
            self._verify(verifier, plan, chain, call_again)
        if verifier or settings.buffer_check:
            record.damage += memory.damaged_guards()

    def _verify(self, verifier: Verifier, plan: Plan, chain: int, call_again: Work) -> None:
        record = self.record
        record.damage += verifier.changed_inputs()
        if record.damage:
            return  # the reference would be computed from spoilt inputs
        record.checks = verifier.check(self.reference, chain, self.settings.rms_limit)
        if plan.workspace and all(check.passed for check in record.checks):
            # Timed calls met a used workspace, so such a call must be right too. Equal bits spare a second check.
            before = verifier.checksums(Role.OUTPUT)
            self.memory.reset_outputs()
            call_again()
            if verifier.checksums(Role.OUTPUT) != before:
                record.checks = verifier.check(self.reference, chain, self.settings.rms_limit)

    def time(self, plan: Plan, stage: str, samples: int | None = None) -> tuple[Timing, Call]:
        Counter(self.progress, stage)
        with self.device.scope():
            self.memory.reset()
            call = plan.prepare(self.device, self.memory.addresses)
            return self._measure(self.timer.ready(call.run), stage, samples), call

    def _measure(self, work: Work, stage: str, samples: int | None = None) -> Timing:
        timing = self.timer.measure(work, stage, samples)
        note = f"Note: holding the stream timed out while {stage}, so those times include the delay of launching."
        if timing.method.hold == "timed out" and note not in self.record.notes:
            self.record.notes.append(note)
        return timing


def _judge(record: Record) -> None:
    faults = [f"{damage.name}: {damage.what}" for damage in record.damage]
    for check in record.checks:
        if check.wrong:
            faults.append(f"{check.name}: {check.wrong} of {check.elements} elements exceed their bound")
        elif not check.passed:
            faults.append(f"{check.name}: RMS figure {check.rms:g} exceeds {check.rms_limit:g}")
    record.status = "failed" if faults else "passed" if record.checks else "unverified"
    record.message = "; ".join(faults) if faults or record.checks else "verification was not asked for"
