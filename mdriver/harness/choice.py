"""The solvers that a name stands for, and which of a solver's plans runs."""

import contextlib
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic

from mdriver.base.errors import MdriverError, UnsupportedError, UsageError, suggest
from mdriver.core.plan import Plan
from mdriver.core.solver import P, Solver
from mdriver.harness.op import Implementation
from mdriver.harness.settings import ALL_SOLVERS, PORTABLE_SOLVERS, Tuning, names_a_file
from mdriver.harness.solver_file import FileSolver, read_solver_file
from mdriver.harness.tuning_db import Key, TuningDatabase
from mdriver.runtime.device import Device, DeviceInfo
from mdriver.runtime.source import Kernel

_FINALISTS = 3
RACE_SAMPLES = 9


@functools.cache
def _solver_in(file: str) -> Solver[Any]:
    return FileSolver(Path(file))


def solvers_named(op: Implementation[P], name: str | None) -> list[Solver[P]]:
    named = {solver.name: solver for solver in (*op.solvers, op.peer)}
    if name in (None, ALL_SOLVERS, PORTABLE_SOLVERS):
        return [solver for solver in op.solvers if solver.portable or name != PORTABLE_SOLVERS]
    assert name is not None
    if name in named:
        return [named[name]]
    if names_a_file(name):
        return [_solver_in(name)]
    names = [*named, PORTABLE_SOLVERS, ALL_SOLVERS]
    raise UsageError(f"--solver: this op has no {name!r}, only {', '.join(names)} or a FILE.py{suggest(name, names)}")


def check_name(op: Implementation[P], name: str | None) -> None:
    """Runs none of the user's code."""
    if name and names_a_file(name):
        read_solver_file(Path(name))
    else:
        solvers_named(op, name)


def applicable_solvers(
    op: Implementation[P], problem: P, device: DeviceInfo, name: str | None, excluded: Mapping[str, str] = {}
) -> list[Solver[P]]:
    """One or more."""
    refusals = {s: s.refusal(problem, device) or excluded.get(s.name) for s in solvers_named(op, name)}
    if all(refusals.values()):
        raise UnsupportedError("; ".join(f"solver {s.name} does not apply: {why}" for s, why in refusals.items()))
    return [solver for solver, refusal in refusals.items() if refusal is None]


class PlanChoice(Generic[P]):
    """Follows a tuning policy. `candidates` holds one plan, unless a search or Find's race is due."""

    def __init__(self, solver: Solver[P], problem: P, device: Device, policy: Tuning, notes: list[str]) -> None:
        self.solver, self._problem, self._device, self._notes = solver, problem, device, notes
        self._database = TuningDatabase()
        self._winner: tuple[Plan, float] | None = None
        self.tuned = self.searching = False
        info = device.info
        self.candidates = [solver.plan(problem, info)]
        # Changes whenever what a search found may no longer hold. A library's plan has no kernels to tune.
        source = " ".join(sorted({launch.kernel.source_digest() for launch in self.candidates[0].launches}))
        command = solver.tuning_command(problem)
        self.key = Key(command, problem.pass_name, info.arch, info.compute_units, solver.name, source)
        # Apart from the solver's own entry, which would make what Find took pass for tuned.
        self.find_key = self.key._replace(solver=f"find:{solver.name}")
        if not source:
            return
        if policy is Tuning.DB_CLEAN:
            notes.append(f"Tuning: removed {self._database.forget(self.key)} stored result(s) of this problem.")
        elif policy in (Tuning.DB_UPDATE, Tuning.SEARCH_DB_UPDATE) or not self._recall():
            self.searching = policy.may_search
        if self.searching:
            self._database.check_writable()
            self.candidates, self.tuned = self._best_at_hand(solver.plans) or list(solver.plans(problem, info)), True
        elif not self.tuned and not self._have_code(self.candidates):
            self.candidates = self._best_at_hand(lambda *given: [solver.plan(*given)]) or self.candidates
        elif not self.tuned:
            self._recall_what_find_took()

    def _shortlist(self, workspace_limit: float = math.inf) -> list[Plan]:
        plans = self.solver.shortlist(self._problem, self._device.info)
        return [plan for plan in plans if plan.workspace <= workspace_limit and self._have_code([plan])]

    def keep_within(self, workspace_limit: int) -> None:
        """If no candidate fits, the first of the shortlist that does takes their place. That may leave none."""
        self.candidates = [plan for plan in self.candidates if plan.workspace <= workspace_limit]
        if not self.candidates:
            self.candidates, self.tuned = self._shortlist(workspace_limit)[:1], False

    def enter_shortlist(self, workspace_limit: int) -> None:
        if not self.tuned:
            self.candidates = self._shortlist(workspace_limit) or self.candidates

    def _recall_what_find_took(self) -> None:
        with contextlib.suppress(MdriverError):  # looking for a tuned variant has said so
            variant = self._database.find(self.find_key)
            if variant not in (None, self.candidates[0].variant):
                self.candidates = [plan for plan in self._shortlist() if plan.variant == variant] or self.candidates

    def _have_code(self, plans: Sequence[Plan]) -> bool:
        kernels = (launch.kernel for plan in plans for launch in plan.launches)
        return all(self._device.compiler.offers(kernel) for kernel in kernels if isinstance(kernel, Kernel))

    def _best_at_hand(self, plans_for: Callable[[P, DeviceInfo], Sequence[Plan]]) -> list[Plan]:
        """With precompiled code, that may be the plans for a smaller device."""
        for profile in self._device.profiles():
            if self.solver.refusal(self._problem, profile) is None:
                plans = list(plans_for(self._problem, profile))
                if plans and self._have_code(plans):
                    self._note_if_smaller(profile)
                    return plans
        return []

    def _note_if_smaller(self, profile: DeviceInfo) -> None:
        if profile.compute_units < (units := self._device.info.compute_units):
            self._notes.append(
                f"Note: this code was precompiled for {profile.compute_units} of the device's {units} compute units, "
                f"and may be slow; compile with --compute-units {units}."
            )

    def _recall(self) -> bool:
        try:
            variant = self._database.find(self.key)
        except MdriverError as error:
            self._notes.append(f"Note: {error}.")
            return False
        if variant is None:
            return False

        # Only ever one of the solver's own plans, so that a stale or edited entry cannot launch something unsound.
        def matching(problem: P, device: DeviceInfo) -> list[Plan]:
            return [plan for plan in self.solver.plans(problem, device) if plan.variant == variant]

        stored = self._best_at_hand(matching)
        if not stored and matching(self._problem, self._device.info):
            self._notes.append("Note: the tuned variant was not precompiled; compile this command with -& 3.")
        self.candidates, self.tuned = stored or self.candidates, bool(stored)
        return self.tuned

    def pick(self, time_ms: Callable[[Plan, int], float]) -> Plan:
        """Searches if that is due, given a function that times a plan with so many samples."""
        if not self.searching:
            several = len(self.candidates) > 1
            return min(self.candidates, key=lambda plan: time_ms(plan, RACE_SAMPLES)) if several else self.candidates[0]
        finalists = sorted(self.candidates, key=lambda plan: time_ms(plan, 5))[:_FINALISTS]
        self._winner = min(((plan, time_ms(plan, 21)) for plan in finalists), key=lambda timed: timed[1])
        return self._winner[0]

    def keep_winner(self) -> None:
        if self._winner:
            plan, time_ms = self._winner
            self._database.store(self.key, plan.variant, time_ms)
            variants = f"{len(self.candidates)} variants" + f" of {self.solver.name}" * bool(self.solver.id)
            self._notes.append(f"Tuning: kept the fastest of {variants} in {self._database.path}.")
