"""A problem's buffers, and what is done on them: filling, timing and checking."""

import time
from dataclasses import dataclass, field
from typing import Generic

import numpy as np

from mdriver.base.progress import Counter, Progress
from mdriver.core.plan import Call, Plan
from mdriver.core.solver import P, Solver
from mdriver.core.tensor import Role
from mdriver.harness import raw_files
from mdriver.harness.buffers import DeviceTensors
from mdriver.harness.find import SolverChoice
from mdriver.harness.noise import shortfall
from mdriver.harness.record import Check, Record
from mdriver.harness.settings import Settings
from mdriver.harness.timing import Timer, Timing
from mdriver.harness.verification import Verifier
from mdriver.host_ref.lib.reference import Reference
from mdriver.host_ref.lib.workers import Workers
from mdriver.kernels import support
from mdriver.runtime.device import Device, Work


class SpoiltBySearch(Exception):
    """A plan that was being tried has written outside its buffers. The record names its solver, and the damage."""


class Stopwatch:
    ms = 0.0

    def __enter__(self) -> "Stopwatch":
        self._start = time.perf_counter()
        return self

    def __exit__(self, *error: object) -> None:
        self.ms = 1e3 * (time.perf_counter() - self._start)


@dataclass
class Bench(Generic[P]):
    problem: P
    reference: Reference
    settings: Settings
    device: Device
    memory: DeviceTensors
    timer: Timer
    workers: Workers
    progress: Progress
    record: Record
    feeder: Plan | None
    _call_again: Work = field(init=False)
    _chain: int = field(init=False)

    def fill_inputs(self) -> None:
        memory = self.memory
        self._generate(self.reference)
        for name, path in self.settings.raw.inputs.items():
            raw_files.load(path, memory, name)
            self.record.notes.append(f"Read data from input file {path}")
        if self.feeder:
            starts = {t.name: memory.addresses[t.starts_as] for t in memory.having(Role.OUTPUT) if t.starts_as}
            with self.device.scope():
                memory.reset()
                call = self.feeder.prepare(self.device, {**memory.addresses, **starts})
                call.run()
                call.collect()

    def _generate(self, reference: Reference) -> None:
        Counter(self.progress, "making the inputs")
        distributions, seed = reference.distributions(), self.settings.seed
        for tensor in self.memory.having(Role.INPUT):
            support.fill_now(self.device, self.memory.addresses[tensor.name], tensor, distributions[tensor.name], seed)

    def test(self, choice: SolverChoice[P]) -> None:
        record, settings, memory = self.record, self.settings, self.memory
        plan = self._choose(choice)
        inspected = settings.verify or settings.dump or settings.raw.dumps
        if inspected:
            Counter(self.progress, "preparing the inputs")
            with np.errstate(all="ignore"):  # as on the workers' threads
                self.reference.prepare(memory, self.workers, self._chain)
        verifier = Verifier(memory, self.workers, self.progress) if settings.verify else None

        Counter(self.progress, "compiling")
        memory.reset()
        call = plan.prepare(self.device, memory.addresses)
        with self.timer.turn("warming up"):
            with Stopwatch() as first_call:
                work = self.timer.ready(call.run)
            record.implementation, record.host.first_call_ms = call.implementation(), first_call.ms
            timing = self._measure(work, "timing")
            record.samples_ms, record.time_ms, record.timing = timing.samples_ms, timing.median_ms, timing.method
            record.noise = timing.noise
            record.wall_ms = self.timer.wall_ms(work) if settings.wall else None

            def call_again() -> None:
                with self.device.turns.take():  # or it would slow another process's samples
                    work()
                    call.collect()
                    self.device.synchronize()

            self._call_again = call_again
            if inspected:
                # From a known state: running statistics are blended once however many calls were timed, and nothing
                # left by an earlier call can pass for this one's result.
                memory.reset()
                call_again()
        if verifier:
            with Stopwatch() as verifying:
                self._verify(verifier, plan)
            record.host.verifying_ms = verifying.ms
        if verifier or settings.buffer_check:
            record.damage += memory.damaged_guards()

    def _choose(self, choice: SolverChoice[P]) -> Plan:
        record = self.record
        self.fill_inputs()
        Counter(self.progress, "compiling")
        with Stopwatch() as compiling:
            launches = (launch for plan in choice.candidates for launch in plan.launches)
            record.chain = self._chain_of(choice.candidates[0])  # from here on, a mishap is the solver's
            self.device.compile_ahead(launches, self.settings.threads)
        with Stopwatch() as searching:
            plan = choice.pick(self._try)
        record.host.compiling_ms, record.host.searching_ms = compiling.ms, searching.ms * choice.searching
        if len(choice.candidates) > 1:
            self.fill_inputs()  # a faulty variant may have changed them, which the checksums could not show
        record.workspace, record.chain = plan.workspace, self._chain_of(plan)
        self._chain = record.chain
        if plan.magnification and record.kernels == Solver.owner:  # a user's cannot declare its way to a looser bound
            self.reference = self.reference.magnified(plan.magnification)
            record.magnification = plan.magnification.typical
        return plan

    def _try(self, plan: Plan, samples: int) -> float:
        time_ms = self.time(plan, "searching", samples)[0].median_ms
        if self.settings.verify and (damage := list(self.memory.damaged_guards())):
            self.record.damage, self.record.variant = damage, dict(plan.variant)
            raise SpoiltBySearch
        return time_ms

    def _chain_of(self, plan: Plan) -> int:
        return self.problem.terms if plan.chain is None else plan.chain

    def _verify(self, verifier: Verifier, plan: Plan) -> None:
        record = self.record
        record.damage += verifier.changed_inputs()
        if record.damage:
            return  # the reference would be computed from spoilt inputs
        checks = self._check(verifier)
        if plan.workspace and all(check.passed for check in checks):
            # Timed calls met a used workspace, so such a call must be right too. Equal bits spare a second check.
            before = verifier.checksums(Role.OUTPUT)
            self.memory.reset_outputs()
            self._call_again()
            if verifier.checksums(Role.OUTPUT) != before:
                self._check(verifier)

    def _check(self, verifier: Verifier) -> list[Check]:
        record, paths = self.record, self.settings.raw.references
        with raw_files.saving_references(paths, self.memory) as save:
            checks = verifier.check(self.reference, self._chain, self.settings.rms_limit, also=save)
        record.checks = [check for check in checks if check.coverage in ("full", "sampled")]
        record.further_checks = checks[len(record.checks) :]
        record.notes += [*self.reference.notes, *(f"Wrote output to file {path}" for path in paths.values())]
        return checks

    def test_on_integers(self) -> bool:
        """After `test`, if the reference asks for it. Says whether it did, and so replaced the inputs."""
        exact, record = self.reference.on_integers(self._chain), self.record
        if exact is None:
            return False
        self._generate(exact)
        exact.prepare(self.memory, self.workers, self._chain)
        verifier = Verifier(self.memory, self.workers, self.progress)
        self.memory.reset_outputs()
        self._call_again()
        record.damage += [*verifier.changed_inputs(), *self.memory.damaged_guards()]
        if not record.damage:
            record.further_checks += verifier.check(exact, self._chain, None)
            record.notes += exact.notes
        return True

    def time(self, plan: Plan, stage: str, samples: int | None = None) -> tuple[Timing, Call]:
        Counter(self.progress, stage)
        with self.device.scope():
            self.memory.reset()
            call = plan.prepare(self.device, self.memory.addresses)
            with self.timer.turn(stage):
                return self._measure(self.timer.ready(call.run), stage, samples), call

    def _measure(self, work: Work, stage: str, samples: int | None = None) -> Timing:
        timing = self.timer.measure(work, stage, samples)
        if timing.method.hold == "timed out":
            note = f"Note: holding the stream timed out while {stage}, so those times include the delay of launching."
            self.record.notes.append(note)
        if timing.noise and not timing.noise.met:
            self.record.notes.append(shortfall(timing.noise, len(timing.samples_ms), stage))
        return timing
