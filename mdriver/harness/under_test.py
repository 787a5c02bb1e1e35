"""The plan under test, bound to its buffers, for the calls that are not timed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mdriver.base.errors import UsageError
from mdriver.core.plan import Call, Plan
from mdriver.core.problem import Problem
from mdriver.core.solver import Solver
from mdriver.harness.bench import Bench
from mdriver.host_ref.lib.reference import Reference
from mdriver.runtime.device import Work


@dataclass
class UnderTest:
    bench: Bench
    solver: Solver[Any]
    plan: Plan
    _call: Call
    _work: Work  # the call as it is timed, which may be as a graph
    reference: Reference  # of the inputs that are in the buffers
    other_problem: Problem | None = None  # to which it is bound for now

    def call(self) -> None:
        """On poisoned outputs, so that nothing left by an earlier call can pass for this one's result."""
        device, memory = self.bench.context.device, self.bench.memory
        with device.lock.held():  # or it would slow another process's samples
            if self._call.consumes_set_up:
                self.set_up()
            memory.reset_outputs()
            device.shared_poison = memory.poison or 0xFF
            try:
                self._work()
                self._call.collect_results()
                device.synchronize()
            finally:
                device.shared_poison = 0

    @property
    def unchecked(self) -> Sequence[str]:
        """After a call."""
        return self._call.unwritten()

    def set_up(self) -> None:
        self.bench.set_up(self._call)

    def bind_again(self, problem: Problem | None = None) -> None:
        """To the buffers as they are now, with a zeroed workspace; for another `problem`, with the plan for that."""
        bench = self.bench
        plan = self.solver.plan(problem, bench.context.device.info) if problem else self.plan
        if plan.workspace > self.plan.workspace:
            raise UsageError("the plan for a probe's problem needs more workspace than the plan under test")
        self._call, self.other_problem = bench.prepare(plan, bench.job.selection.solver), problem
        with bench.context.device.lock.held():
            self._work = bench.timer.ready(self._call.run) if bench.job.timing.graph else self._call.run
