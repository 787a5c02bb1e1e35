"""Which solver runs a problem: the one that is named, the first that applies, or the one that Find ranks first."""

from collections.abc import Callable
from typing import Generic

from mdriver.base.errors import MdriverError, UnsupportedError
from mdriver.core.plan import Plan
from mdriver.core.solver import P, Solver
from mdriver.harness.choice import RACE_SAMPLES, PlanChoice, applicable_solvers
from mdriver.harness.op import Implementation
from mdriver.harness.record import Record, Solution
from mdriver.harness.settings import PORTABLE_SOLVERS, Find, Search, Settings, Tuning
from mdriver.harness.tuning_db import Entry, Key, TuningDatabase
from mdriver.runtime.device import Device

_CLOSE = 2.0  # a solver whose first sample is within this factor of the best one's is timed properly
_PROMISING = 1.2  # likewise for its estimate, to have its whole shortlist timed


class SolverChoice(Generic[P]):
    """Notes in the record what it lists and picks. `candidates` holds every plan that may be launched."""

    def __init__(
        self, op: Implementation[P], problem: P, settings: Settings, device: Device, record: Record, room: int
    ) -> None:
        """`room` is the memory that is left for a workspace."""
        self._op, self._problem, self._device, self._record = op, problem, device, record
        self._policy, self._database = settings.tuning, TuningDatabase()
        self._room = self._limit = room
        self._timed: dict[Key, Entry] = {}
        find, named = settings.find, settings.solver not in (None, PORTABLE_SOLVERS)
        self._racing = False  # whether the solvers are timed against each other
        if find is None or named:
            if find and find.immediate:
                self._list_for_show(find)
            self._choices = [self._plan_choice(applicable_solvers(op, problem, device.info, settings.solver)[0])]
        else:
            tunes_all = self._policy.may_search and not find.immediate
            self._choices = self._ranked(find, settings.solver, self._policy if tunes_all else Tuning.NONE)
            self._racing = not find.immediate and self._wants_a_race(find.search)
            if self._policy > Tuning.NONE and not tunes_all:  # the policy is then for the first alone
                self._choices = [self._plan_choice(self._choices[0].solver)]
            elif not self._racing:
                del self._choices[1:]
            if self._racing:
                self._enter_shortlists()
        name_in(record, self._choices[0].solver)
        self.candidates = [plan for choice in self._choices for plan in choice.candidates]

    def _plan_choice(self, solver: Solver[P], policy: Tuning | None = None) -> PlanChoice[P]:
        policy = self._policy if policy is None else policy
        return PlanChoice(solver, self._problem, self._device, policy, self._record.notes)

    def _list_for_show(self, find: Find) -> None:
        try:
            self._ranked(find, None, Tuning.NONE)
        except UnsupportedError:
            self._record.solutions = []

    def _ranked(self, find: Find, among: str | None, policy: Tuning) -> list[PlanChoice[P]]:
        """By their stored times if all have one, else by estimates: the two kinds cannot be compared."""
        solvers = applicable_solvers(self._op, self._problem, self._device.info, among, find.excluded)
        choices = self._within_workspace([self._plan_choice(solver, policy) for solver in solvers], find)
        stored = [None if self._policy is Tuning.DB_CLEAN else self._stored_ms(choice) for choice in choices]
        if all(stored):
            times, source = list(filter(None, stored)), "database"
        else:
            times, source = [c.solver.estimate_ms(self._problem, self._device.info) for c in choices], "estimate"
        ranked = sorted(zip(times, choices, strict=True), key=lambda pair: pair[0])
        self._record.solutions = [_solution(c.solver, c.candidates[0], time_ms, source) for time_ms, c in ranked]
        return [choice for _, choice in ranked]

    def _within_workspace(self, choices: list[PlanChoice[P]], find: Find) -> list[PlanChoice[P]]:
        needs = [plan.workspace for choice in choices for plan in choice.candidates]
        self._limit = max(self._room, min(needs))  # if nothing fits, the shortage is reported later
        if find.workspace_limit is not None:
            self._limit = min(self._limit, find.workspace_limit)
        elif find.workspace_divisor > 1:
            self._limit = min(self._limit, max(needs) // find.workspace_divisor)
        for choice in choices:
            choice.keep_within(self._limit)
        if not any(choice.candidates for choice in choices):
            raise UnsupportedError(f"no solver that applies makes do with a workspace of {self._limit} bytes")
        return [choice for choice in choices if choice.candidates]

    def _enter_shortlists(self) -> None:
        """Only of solvers that may win: each further variant has to be compiled."""
        estimates = {choice: choice.solver.estimate_ms(self._problem, self._device.info) for choice in self._choices}
        for choice, estimate in estimates.items():
            if estimate <= _PROMISING * min(estimates.values()):
                choice.enter_shortlist(self._limit)

    def _stored_ms(self, choice: PlanChoice[P]) -> float | None:
        try:
            entry = self._database.entry(choice.find_key)
        except MdriverError:
            return None  # the plan's choice has said so
        fits = entry and entry.variant == choice.candidates[0].variant and isinstance(entry.time_ms, float)
        return entry.time_ms if entry and fits and entry.time_ms > 0 else None

    def _wants_a_race(self, search: Search) -> bool:
        if self._policy is Tuning.DB_CLEAN:
            return False
        if search is Search.ALWAYS or any(choice.searching for choice in self._choices):
            return True
        if search is Search.NEVER or (search is Search.ON_A_GPU_IF_UNKNOWN and self._device.info.backend == "cpu"):
            return False
        return self._record.solutions[0].time_source == "estimate"

    @property
    def searching(self) -> bool:
        return self._racing or self._choices[0].searching

    def pick(self, time_ms: Callable[[Plan, int], float]) -> Plan:
        """Searches if that is due, given a function that times a plan with so many samples."""
        plans, times = {}, {}
        for choice in self._choices:
            name_in(self._record, choice.solver)  # so that a crash is put down to it
            plans[choice] = choice.pick(time_ms)
            times[choice] = time_ms(plans[choice], 1) if self._racing else 0.0
        if self._racing:
            for choice in [choice for choice in times if times[choice] <= _CLOSE * min(times.values())]:
                name_in(self._record, choice.solver)
                times[choice] = time_ms(plans[choice], RACE_SAMPLES)
            self._choices.sort(key=times.__getitem__)
            self._timed = {choice.find_key: Entry(plans[choice].variant, times[choice]) for choice in self._choices}
            self._record.solutions = [_solution(c.solver, plans[c], times[c], "timed") for c in self._choices]
        winner = self._choices[0]
        name_in(self._record, winner.solver)
        self._record.variant, self._record.tuned = dict(plans[winner].variant), winner.tuned
        return plans[winner]

    def keep_winners(self) -> None:
        for choice in self._choices:
            choice.keep_winner()
        try:
            if self._timed:
                self._database.store_all(self._timed)
        except MdriverError as error:  # a run needs no database
            if self._policy.may_search:
                raise
            self._record.notes.append(f"Note: {error}.")


def name_in(record: Record, solver: Solver[P]) -> None:
    record.solver, record.kernels = solver.name, solver.owner
    record.solver_id, record.algorithm = (solver.id, int(solver.algorithm)) if solver.id else (None, None)


def _solution(solver: Solver[P], plan: Plan, time_ms: float, source: str) -> Solution:
    return Solution(solver.id, solver.name, int(solver.algorithm), plan.workspace, time_ms, source)
