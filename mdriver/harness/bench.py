"""A job's buffers and timer, which all its stages share, and what each of them does with those."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from mdriver.base.progress import Counter
from mdriver.core.plan import Call, Plan
from mdriver.core.problem import outputs_of
from mdriver.core.tensor import Role
from mdriver.harness import loading
from mdriver.harness.buffers import DeviceTensors
from mdriver.harness.context import Context
from mdriver.harness.job import Job, Producer
from mdriver.harness.outcome import Result, Samples
from mdriver.harness.timing.timer import Timer, caveats
from mdriver.host_ref.lib.reference import Reference
from mdriver.host_ref.lib.workers import Workers
from mdriver.kernels.support import data as support
from mdriver.providers.provider import SolverSpec
from mdriver.runtime.device import Work
from mdriver.runtime.launch import Function, Launch
from mdriver.runtime.source import Kernel


@dataclass(frozen=True)
class Bench:
    job: Job
    context: Context
    memory: DeviceTensors
    timer: Timer
    workers: Workers
    _support: dict[object, Function] = field(default_factory=dict)  # loaded once for the many calls of the probes

    def begin(self, stage: str) -> None:
        Counter(self.context.progress, stage)

    def support_launcher(self, launch: Launch) -> Work:
        """For one of the harness's own kernels. Not within a scope that is narrower than the bench's."""
        device, kernel = self.context.device, launch.kernel
        assert isinstance(kernel, Kernel)
        if (key := (kernel.name, *kernel.constants.items())) not in self._support:
            self._support[key] = device.function_of(kernel)
        return device.launcher(launch, self.memory.addresses, self._support[key])

    def run_support(self, launchers: Iterable[Work]) -> None:
        for queue in launchers:
            queue()
        self.context.device.synchronize()

    def generate(self, reference: Reference, draw: str = "") -> None:
        """Each `draw` gives other values for the job's seed."""
        info, inputs, seed = self.context.device.info, reference.inputs, f"{self.job.data.seed} {draw}".strip()
        for tensor in self.memory.having(Role.INPUT):
            if tensor.name in inputs:
                self.run_support(map(self.support_launcher, support.fill(info, tensor, inputs[tensor.name], seed)))
        reference.complete(self.memory)

    def fill(self, reference: Reference, producers: Sequence[Plan]) -> None:
        """Generated data, then what files hold, then what the job's producers make of those."""
        self.begin("making the inputs")
        self.generate(reference)
        if reference.loaded:
            self.load(reference)
        self.produce(producers, given=reference.loaded)

    def load(self, reference: Reference) -> None:
        loading.load(self.job.data, self.memory)
        reference.check_loaded(self.memory, self.workers)
        self.context.report(Result(notes=loading.notes(self.job.data, self.memory, self.job.problem.pass_name)))

    def prepare_inputs(self, reference: Reference) -> None:
        with np.errstate(all="ignore"):  # as on the workers' threads
            reference.prepare(loading.Sparing(self.memory, reference.loaded), self.workers)

    def produce(self, plans: Sequence[Plan], given: Collection[str] = ()) -> None:
        """Runs the job's producers, but for those whose tensors are `given`."""
        for producer, plan in zip(self.job.producers, plans, strict=True):
            if not set(producer.feeds.values()).intersection(given):
                self._produce(producer, plan)

    def _produce(self, producer: Producer, plan: Plan) -> None:
        device, addresses = self.context.device, dict(self.memory.addresses)
        with device.scope():
            for tensor in outputs_of(producer.problem):
                fed = producer.feeds.get(tensor.name)
                addresses[tensor.name] = self.memory.addresses[fed] if fed else device.allocate(tensor.size)
                if tensor.starts_as:
                    device.queue_copy(addresses[tensor.name], addresses[tensor.starts_as], tensor.size)
            self.memory.reset()
            call = plan.prepare(device, addresses, producer.selection.solver.provider.owner)
            call.set_up()
            call.run()
            call.collect_results()

    def prepare(self, plan: Plan, solver: SolverSpec) -> Call:
        self.memory.reset()
        call = plan.prepare(self.context.device, self.memory.addresses, solver.provider.owner)
        self.set_up(call)
        return call

    def set_up(self, call: Call) -> None:
        with self.context.device.lock.held():  # or it would slow another process's samples
            call.set_up()
            self.context.device.synchronize()

    def before_each(self, call: Call) -> None:
        """Of those that are timed."""
        if self.job.timing.poison_each_call:
            self.memory.reset_outputs()
        if call.consumes_set_up:
            self.set_up(call)

    def measure(self, call: Call, work: Work, stage: str, count: int | None = None) -> Samples:
        """`work` is the call as it is timed."""
        samples = self.timer.measure(work, stage, count, lambda: self.before_each(call))
        if notes := caveats(samples, stage):
            self.context.report(Result(notes=notes))
        return samples

    def time(self, plan: Plan, solver: SolverSpec, stage: str, count: int | None = None) -> tuple[Samples, str | None]:
        """For a plan whose results do not count. With what its library turned out to use."""
        self.begin(stage)
        with self.context.device.scope():
            call = self.prepare(plan, solver)
            with self.timer.exclusive(stage):
                return self.measure(
                    call, self.timer.ready(call.run, call.warm_ups), stage, count
                ), call.implementation()


@contextlib.contextmanager
def open_bench(job: Job, context: Context, timer: Timer, workspace: int, threads: int) -> Iterator[Bench]:
    device, checking = context.device, job.checking
    with device.scope(), contextlib.closing(Workers(threads)) as workers:
        memory = DeviceTensors(device, job.problem.tensors, workspace, checking.buffer_check, checking.padded)
        yield Bench(job, context, memory, timer, workers)
