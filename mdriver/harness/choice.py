"""Which solver runs a problem, and which of its plans."""

from collections.abc import Callable
from typing import Generic

from mdriver.errors import MdriverError, UnsupportedError, UsageError, suggest
from mdriver.harness.op import Implementation
from mdriver.harness.settings import Tuning
from mdriver.harness.tuning_db import Key, TuningDatabase
from mdriver.ops.solver import P, Plan, Solver
from mdriver.runtime.device import DeviceInfo

_FINALISTS = 3


def solvers_named(op: Implementation[P], name: str | None) -> list[Solver[P]]:
    named = {solver.name: solver for solver in (*op.solvers, op.peer)}
    if name is None or name == "portable":
        return [solver for solver in op.solvers if solver.portable or name is None]
    if name in named:
        return [named[name]]
    if name.endswith(".py"):
        raise UnsupportedError(f"--solver {name}: this version cannot load a solver from a file")
    names = [*named, "portable"]
    raise UsageError(f"--solver: this op has no {name!r}, only {', '.join(names)}{suggest(name, names)}")


def choose_solver(op: Implementation[P], problem: P, device: DeviceInfo, name: str | None) -> Solver[P]:
    refusals = []
    for solver in solvers_named(op, name):
        if (refusal := solver.refusal(problem, device)) is None:
            return solver
        refusals.append(f"solver {solver.name} does not apply: {refusal}")
    raise UnsupportedError("; ".join(refusals))


class PlanChoice(Generic[P]):
    """Follows a tuning policy. `candidates` holds one plan, unless a search is due."""

    def __init__(self, solver: Solver[P], problem: P, device: DeviceInfo, policy: Tuning, notes: list[str]) -> None:
        self._notes = notes
        self._database = TuningDatabase()
        self._winner: tuple[Plan, float] | None = None
        self.candidates = [solver.plan(problem, device)]
        self.tuned = self._searching = False
        source = solver.source_digest(problem)
        self._key = Key(problem.command, problem.pass_name, device.arch, device.compute_units, solver.name, source)
        if not source:
            return
        if policy is Tuning.DB_CLEAN:
            notes.append(f"Tuning: removed {self._database.forget(self._key)} stored result(s) of this problem.")
        elif policy in (Tuning.DB_UPDATE, Tuning.SEARCH_DB_UPDATE) or not self._recall(solver, problem, device):
            self._searching = policy not in (Tuning.DEFAULT, Tuning.NONE)
        if self._searching:
            self._database.check_writable()
            self.candidates, self.tuned = list(solver.plans(problem, device)), True

    def _recall(self, solver: Solver[P], problem: P, device: DeviceInfo) -> bool:
        try:
            variant = self._database.find(self._key)
        except MdriverError as error:
            self._notes.append(f"Note: {error}.")
            return False
        # Only ever one of the solver's own plans, so that a stale or edited entry cannot launch something unsound.
        stored = [plan for plan in solver.plans(problem, device) if plan.variant == variant] if variant else []
        self.candidates, self.tuned = stored or self.candidates, bool(stored)
        return self.tuned

    def pick(self, time_ms: Callable[[Plan, int], float]) -> Plan:
        """Searches if that is due, given a function that times a plan with so many samples."""
        if not self._searching:
            return self.candidates[0]
        finalists = sorted(self.candidates, key=lambda plan: time_ms(plan, 5))[:_FINALISTS]
        self._winner = min(((plan, time_ms(plan, 21)) for plan in finalists), key=lambda timed: timed[1])
        return self._winner[0]

    def keep_winner(self) -> None:
        if self._winner:
            plan, time_ms = self._winner
            self._database.store(self._key, plan.variant, time_ms)
            self._notes.append(f"Tuning: kept the fastest of {len(self.candidates)} variants in {self._database.path}.")
