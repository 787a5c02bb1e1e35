"""A convolution on tensors of known shapes, and its three directions."""

import functools
from dataclasses import replace
from typing import Any

from mdriver.api.conv import calls
from mdriver.api.conv.descriptor import spec_in
from mdriver.api.conv.memory import DeviceMemory
from mdriver.api.conv.tensors import whole_number
from mdriver.base import machine
from mdriver.base.errors import RunError, UnsupportedError, UsageError
from mdriver.commands.conv import selection
from mdriver.commands.lib import variables
from mdriver.core.environment import Environment
from mdriver.core.problem import least_bytes
from mdriver.core.solver import Solver
from mdriver.harness.context import Context
from mdriver.harness.job import Checking, Find, Job, Race, Selection, Timing, Tuning
from mdriver.harness.outcome import Outcome, Ranked, Result, Verified
from mdriver.harness.record import Solution
from mdriver.harness.run import run_or_raise
from mdriver.harness.selection.candidates import candidates_for
from mdriver.harness.selection.solvers import applicable, possible_plans
from mdriver.harness.selection.variants import Variants
from mdriver.kernels.conv import SOLVERS
from mdriver.ops.conv import NO_INT8_BACKWARD, Conv
from mdriver.providers import DEFAULT_SOLVER

SolutionLike = Solution | int | str
_PLANS_KEPT = 8  # making one takes longer than most kernels


class Direction:
    def __init__(self, memory: DeviceMemory, problem: Conv, operands: tuple[str, str]) -> None:
        if problem.dtype.whole and problem.pass_name != "fwd":
            raise UnsupportedError(NO_INT8_BACKWARD)
        self._memory, self._problem, self._operands = memory, problem, operands
        self._ranked: list[Solution] = []
        self._planned = functools.lru_cache(_PLANS_KEPT)(functools.partial(calls.planned, memory))

    def solutions(self, count: int | None = None) -> list[Solution]:
        """The likeliest first, without timing anything."""
        count = _count(count)
        with self._memory.in_use() as device:
            room = device.free_memory() - least_bytes(self._problem)  # the tensors may be yet to come
            return list(candidates_for(Variants(self._problem, device), _immediate(), room).solutions[:count])

    def find(
        self, count: int | None = None, *, exhaustive: bool = False, workspace_limit: int | None = None
    ) -> list[Solution]:
        """The fastest first. It times and verifies on data of its own, unless the tuning database knows."""
        count = _count(count)
        find, setting = selection.find_by_environment(environment := Environment(), Race.IF_UNKNOWN, DEFAULT_SOLVER), ""
        if workspace_limit is not None:
            if (limit := whole_number("workspace_limit", workspace_limit)) < 0:
                raise UsageError(f"workspace_limit must be at least 0, not {limit}")
            find, setting = replace(find, workspace_limit=limit), selection.variable_for_workspace(limit)
        tuning = selection.policy(bool(exhaustive), variables.tuning_policy(environment))
        chosen = Selection(tuning=tuning, find=find, excluded=variables.excluded_solvers(environment, SOLVERS))
        job = Job(self._problem, chosen, timing=Timing(1), checking=Checking(verify=False, verify_races=True))
        results: list[Result] = []
        with self._memory.in_use() as device:
            calls.log(device, "LogCmdFindConvolution", self._problem, f"-S -1 -s {bool(exhaustive):d}", setting)
            run_or_raise(job, Context(device, machine.usable_cores(), results.append))
        if faults := [fault for verified in Outcome(results).every(Verified) for fault in verified.faults]:
            raise RunError(f"the fastest solver gave a wrong result: {faults[0]}")
        self._ranked = list(Outcome(results).every(Ranked)[-1].solutions)
        self._planned.cache_clear()
        return self._ranked[:count]

    def workspace_size(self, solution: SolutionLike | None = None) -> int:
        """In bytes: of that solution, or the most that any may need after a search."""
        if solution is not None:
            return self._planned(self._solver(solution), self._problem).plan.workspace
        with self._memory.in_use() as device:
            plans = possible_plans(self._problem, device.info, replace(_immediate(), tuning=Tuning.SEARCH))
            return max(plan.workspace for _, plan in plans)

    def compile(self, solution: SolutionLike) -> None:
        """So that its first run does not wait for the compiler."""
        plan = self._planned(self._solver(solution), self._problem).plan
        with self._memory.in_use() as device:
            device.compile_ahead(plan.launches, machine.usable_cores())

    def run(
        self,
        first: Any,
        second: Any,
        /,
        out: Any = None,
        *,
        solution: SolutionLike | None = None,
        algorithm: int | None = None,
        alpha: float = 1.0,
        beta: float = 0.0,
        workspace: Any = None,
    ) -> Any:
        """out = alpha * result + beta * out, by that solution, the best of that algorithm, or else the best of all."""
        if solution is not None and algorithm is not None:
            raise UsageError("give a solution or an algorithm, not both")
        problem = calls.blended(self._problem, alpha, beta)
        solver = self._solver(self._best(algorithm) if solution is None else solution)
        operands = dict(zip(self._operands, (first, second), strict=True))
        limit = None if workspace is None else self._memory.spec_of("workspace", workspace).nbytes
        return calls.call(self._memory, self._planned(solver, problem, limit), operands, out, workspace)

    def _best(self, algorithm: int | None) -> Solution:
        ranked = self._ranked = self._ranked or self.solutions()
        for solution in ranked:
            if algorithm in (None, solution.algorithm):
                return solution
        offered = ", ".join(f"{solution.algorithm} ({solution.name})" for solution in ranked)
        raise UnsupportedError(f"algorithm {algorithm!r} was not found for this problem, only {offered}")

    def _solver(self, solution: SolutionLike) -> Solver[Conv]:
        if not isinstance(solution, str):
            solution = solution.id if isinstance(solution, Solution) else whole_number("a solution's id", solution)
        name = selection.solver_name(solution, "solution")
        with self._memory.in_use() as device:
            return applicable(self._problem, device.info, DEFAULT_SOLVER.narrowed_to(name))[0]


def _immediate() -> Selection:
    return Selection(find=Find(Race.NEVER, immediate=True), excluded=variables.excluded_solvers(Environment(), SOLVERS))


def _count(count: int | None) -> int | None:
    if count is not None and whole_number("count", count) < 1:
        raise UsageError(f"count must be at least 1, not {count}")
    return count


class Layer:
    def __init__(self, memory: DeviceMemory, problem: Conv) -> None:
        self._memory, self._problem = memory, problem
        self._directions: dict[str, Direction] = {}
        self.x, self.w, self.y = (spec_in(problem, name) for name in "xwy")

    @property
    def forward(self) -> Direction:
        """Runs on x and w."""
        return self._direction("fwd", "x", "w")

    @property
    def backward_data(self) -> Direction:
        """Runs on dy and w."""
        return self._direction("bwd", "dy", "w")

    @property
    def backward_weights(self) -> Direction:
        """Runs on dy and x."""
        return self._direction("wrw", "dy", "x")

    def _direction(self, name: str, first: str, second: str) -> Direction:
        if name not in self._directions:
            self._directions[name] = Direction(self._memory, self._problem.for_pass(name), (first, second))
        return self._directions[name]
