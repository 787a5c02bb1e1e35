"""The solvers that apply to a problem. This needs no device, only its description."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from mdriver.base.errors import UnsupportedError
from mdriver.core.plan import Plan
from mdriver.core.problem import Problem
from mdriver.core.solver import Solver
from mdriver.harness.job import Job, Selection
from mdriver.harness.selection.names import named_plan
from mdriver.ops import op_named
from mdriver.providers import solvers_of
from mdriver.providers.provider import Scope, SolverSpec
from mdriver.runtime.device import DeviceInfo


def refusals(problem: Problem, device: DeviceInfo, spec: SolverSpec) -> dict[Solver[Any], str | None]:
    """For each solver, why it does not apply."""
    return {solver: solver.refusal(problem, device) for solver in solvers_of(spec, op_named(problem.op))}


def applicable(
    problem: Problem, device: DeviceInfo, spec: SolverSpec, excluded: Mapping[str, str] = {}
) -> list[Solver[Any]]:
    """One or more."""
    reasons = {solver: why or excluded.get(solver.name) for solver, why in refusals(problem, device, spec).items()}
    if all(reasons.values()):
        raise UnsupportedError("; ".join(f"solver {s.name} does not apply: {why}" for s, why in reasons.items()))
    return [solver for solver, reason in reasons.items() if reason is None]


def contenders(problem: Problem, device: DeviceInfo, selection: Selection) -> list[Solver[Any]]:
    """Those that this selection may come to run. One that is named is never excluded."""
    spec = selection.solver
    solvers = applicable(problem, device, spec, {} if spec.scope is Scope.ONE else selection.excluded)
    return solvers if selection.find or selection.each_solver else solvers[:1]


def possible_plans(problem: Problem, device: DeviceInfo, selection: Selection) -> Iterator[tuple[Solver[Any], Plan]]:
    """Each contender's default, and all that a search would try. The tuning database has no say."""
    solvers = contenders(problem, device, selection)
    if selection.variant is not None:
        yield named_plan(problem, device, solvers, selection.variant)
    for solver in solvers:
        searched = solver.plans(problem, device) if selection.tuning.may_search or selection.lists_variants else ()
        yield from ((solver, plan) for plan in (solver.plan(problem, device), *searched))


def for_each_solver(job: Job, device: DeviceInfo) -> list[Job]:
    """With `--solver all`, a job for each solver that applies."""
    selection = job.selection
    if not selection.each_solver:
        return [job]
    try:
        names = [solver.name for solver in contenders(job.problem, device, selection)]
    except UnsupportedError:  # this one's record will say why
        return [replace(job, selection=replace(selection, solver=selection.solver.widened()))]
    return [job.run_by(selection.solver.narrowed_to(name), name) for name in names]
