"""One problem, from allocation to verdict."""

import contextlib
from typing import Generic

from mdriver import __version__, machine
from mdriver.errors import MdriverError, RunError, StrayAccessError, size_text
from mdriver.harness import buffers, dump
from mdriver.harness.buffers import DeviceTensors
from mdriver.harness.choice import PlanChoice, choose_solver
from mdriver.harness.floor import measure_floor
from mdriver.harness.op import Implementation
from mdriver.harness.progress import Counter, Progress, no_progress
from mdriver.harness.record import Record
from mdriver.harness.settings import Settings
from mdriver.harness.timing import Timer, flush_bytes
from mdriver.harness.verification import Verifier
from mdriver.host_ref.reference import SCRATCH_BYTES
from mdriver.host_ref.workers import Workers
from mdriver.kernels import support
from mdriver.ops.problem import least_bytes
from mdriver.ops.solver import P, Plan
from mdriver.ops.tensor import Role
from mdriver.runtime.device import Device


def run_problem(
    op: Implementation[P], problem: P, settings: Settings, device: Device, progress: Progress = no_progress
) -> Record:
    """Whatever goes wrong is in the record, not raised."""
    info = device.info
    record = Record(
        *(problem.command, problem.op, problem.pass_name, problem.family),
        backend=info.backend,
        device=info.name,
        arch=info.arch,
        compute_units=info.compute_units,
        versions={"mdriver": __version__, "runtime": info.runtime, "compiler": device.compiler.version},
        seed=settings.seed,
        bytes=least_bytes(problem),
        flops=problem.flops,
    )
    try:
        with device.scope():
            _Run(op, problem, settings, device, progress, record).run()
    except (MdriverError, MemoryError) as error:
        known = error if isinstance(error, MdriverError) else RunError("the host ran out of memory")
        if record.status == "failed":  # a later mishap must not hide a wrong result
            record.message += f"; then {known}"
        else:
            record.status, record.message = known.status, str(known)
    return record


class _Run(Generic[P]):
    def __init__(
        self, op: Implementation[P], problem: P, settings: Settings, device: Device, progress: Progress, record: Record
    ) -> None:
        self.problem, self.settings, self.device, self.progress, self.record = problem, settings, device, progress, record
        self.reference = op.reference(problem)
        self.solver = choose_solver(op, problem, device.info, settings.solver)
        record.solver, record.kernels = self.solver.name, self.solver.owner
        self.peer = None
        if settings.peer:
            peer = choose_solver(op, problem, device.info, op.peer.name)
            self.peer, record.peer = peer.plan(problem, device.info), peer.owner
        self.choice = PlanChoice(self.solver, problem, device.info, settings.tuning, record.notes)
        self.workspace = max(plan.workspace for plan in self.choice.candidates)
        self.threads = self._fit_memory()
        self.dump_path = dump.dump_path(settings.dump, problem.pass_name, settings.force) if settings.dump else None

    def _fit_memory(self) -> int:
        """Refuses a problem that cannot fit, before anything is allocated. Returns how many threads may verify."""
        settings, info = self.settings, self.device.info
        needed = buffers.bytes_needed([self.workspace, *(t.size for t in self.problem.tensors)], settings.buffer_check)
        needed += max(plan.own_memory for plan in (*self.choice.candidates, self.peer) if plan)
        needed += flush_bytes(info) * settings.cold
        on_host = SCRATCH_BYTES * settings.verify + dump.SCRATCH_BYTES * bool(settings.dump)
        on_host += needed if info.backend == "cpu" else 0
        free_on_host = machine.free_memory()
        demands = [("device", needed, self.device.free_memory())] if info.backend != "cpu" else []
        for where, amount, free in (*demands, ("host", on_host, free_on_host)):
            if amount > free:
                raise RunError(f"not enough {where} memory: {size_text(amount)} needed, {size_text(free)} free")
        return min(settings.threads, 1 + (free_on_host - on_host) // (2 * SCRATCH_BYTES))

    def run(self) -> None:
        Counter(self.progress, "compiling")
        timer = Timer(self.device, self.settings, self.progress)
        with self.device.scope():
            memory = DeviceTensors(self.device, self.problem.tensors, self.workspace, self.settings.buffer_check)
            self._fill(memory)
            try:
                with contextlib.closing(Workers(self.threads)) as workers:
                    self._test(memory, timer, workers)
            except StrayAccessError as error:
                if not (damage := memory.blame(error.address)):
                    raise
                self.record.damage.append(damage)
                self._judge()
                return
            if self.record.status != "failed":
                self.choice.keep_winner()
            if self.dump_path:
                Counter(self.progress, "dumping")
                dump.write_dump(self.dump_path, memory)
            if self.peer:
                memory.reset()
                timing = timer.measure(timer.ready(self.peer.prepare(self.device, memory.addresses).run), "timing the peer")
                self.record.peer_ms, self.record.peer_timing = timing.median_ms, timing.method
        if self.settings.floor:  # its buffers take the place of the problem's
            floor = measure_floor(self.device, timer, least_bytes(self.problem), self.problem.flops)
            self.record.floor_ms, self.record.floor_source = floor

    def _fill(self, memory: DeviceTensors) -> None:
        distributions = self.reference.distributions()
        for tensor in memory.having(Role.INPUT):
            support.fill(self.device, memory.addresses[tensor.name], tensor, distributions[tensor.name], self.settings.seed)()

    def _test(self, memory: DeviceTensors, timer: Timer, workers: Workers) -> None:
        record, settings = self.record, self.settings
        plan = self.choice.pick(lambda plan, samples: self._trial_ms(plan, samples, memory, timer))
        record.variant, record.tuned, record.chain = dict(plan.variant), self.choice.tuned, plan.chain
        if settings.verify or settings.dump:
            Counter(self.progress, "preparing the inputs")
            self.reference.prepare(memory, workers, plan.chain)
        verifier = Verifier(memory, workers, self.progress) if settings.verify else None

        Counter(self.progress, "compiling")
        memory.reset()
        call = plan.prepare(self.device, memory.addresses)
        work = timer.ready(call.run)
        timing = timer.measure(work, "timing")
        record.samples_ms, record.time_ms, record.timing = timing.samples_ms, timing.median_ms, timing.method
        record.wall_ms = timer.wall_ms(work) if settings.wall else None

        if verifier or settings.dump:
            # One more call, from a known state: running statistics are blended once however many calls were timed,
            # and nothing left by an earlier call can pass for this one's result.
            memory.reset()
            work()
            call.collect()
            self.device.synchronize()
        if verifier or settings.buffer_check:
            record.damage += memory.damaged_guards()
        if verifier:
            record.damage += verifier.changed_inputs()
            record.checks = verifier.check(self.reference, plan.chain, settings.rms_limit)
        self._judge()

    def _trial_ms(self, plan: Plan, samples: int, memory: DeviceTensors, timer: Timer) -> float:
        with self.device.scope():
            memory.reset()
            work = timer.ready(plan.prepare(self.device, memory.addresses).run)
            return timer.measure(work, "searching", samples).median_ms

    def _judge(self) -> None:
        record = self.record
        faults = [f"{damage.name}: {damage.what}" for damage in record.damage]
        for check in record.checks:
            if check.wrong:
                faults.append(f"{check.name}: {check.wrong} of {check.elements} elements exceed their bound")
            elif not check.passed:
                faults.append(f"{check.name}: RMS figure {check.rms:g} exceeds {check.rms_limit:g}")
        record.status = "failed" if faults else "passed" if record.checks else "unverified"
        record.message = "; ".join(faults) if faults or record.checks else "verification was not asked for"
