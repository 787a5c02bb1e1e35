"""Where a library chooses among its own solvers, it takes the place of the ranking and the race."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from mdriver.base.errors import UnsupportedError
from mdriver.core.finder import Finder, Offer
from mdriver.core.plan import WORKSPACE
from mdriver.core.problem import Problem
from mdriver.core.solver import Solver
from mdriver.harness.job import Find
from mdriver.harness.record import Solution, TimeSource
from mdriver.runtime.device import Device

_ORDINARY_BYTE = 0x3C  # its repetition is a normal number in every type


@dataclass(frozen=True)
class Choice:
    solver: Solver[Any]
    notes: Sequence[str] = ()
    # The rest is from Find.
    solutions: Sequence[Solution] = ()
    causes: Sequence[str] | None = None  # that may have kept it from a better choice
    finding_ms: float = 0.0


def solutions_of(offers: Sequence[Offer]) -> list[Solution]:
    return [
        Solution(solver.id, solver.name, solver.algorithm, workspace, time_ms, TimeSource.LIBRARY)
        for solver, workspace, time_ms in offers
    ]


def named(finder: Finder, solver: Solver[Any]) -> Choice:
    if listed := next((one.solver for one in finder.offers() if one.solver.id == solver.id), None):
        return Choice(listed)
    doubt = f"Note: the library does not list {solver.name} here. If it does not apply, a wrong result is no fault."
    return Choice(solver, [doubt])


def first_listed(finder: Finder) -> Choice:
    if not (offers := finder.offers()):
        raise UnsupportedError("the library lists no solution for this problem")
    return Choice(offers[0].solver)


def found(finder: Finder, problem: Problem, device: Device, find: Find, room: int) -> Choice:
    """On buffers of its own, so that the solvers which lose cannot touch those under test."""
    wanted = finder.workspace()
    limit = wanted // find.workspace_divisor if find.workspace_limit is None else find.workspace_limit
    workspace = min(wanted, limit, room)
    sizes = {tensor.name: tensor.size for tensor in problem.tensors} | ({WORKSPACE: workspace} if workspace else {})
    with device.scope(), device.lock.held():
        buffers = {name: device.allocate(size) for name, size in sizes.items()}
        for name, size in sizes.items():
            device.queue_set(buffers[name], _ORDINARY_BYTE, size)
        search, start = partial(finder.find, buffers, workspace, find.exhaustive), time.perf_counter()
        device.watchdog.suspect("of the library")
        choice, offers, naive, causes = device.watchdog.watch(search, compiles=True)
        finding_ms = 1e3 * (time.perf_counter() - start)
    if workspace < wanted and not any("workspace" in cause for cause in causes):
        causes = [f"it was given {workspace} of the {wanted} bytes of workspace that it asked for", *causes]
    others = [one for one in offers if one.solver.id != choice.solver.id]
    plain = "by the library's own times it is the fastest" if others else "the library lists no other solver here"
    notes = [f"Note: Find chose a naive kernel, {choice.solver.name}: {'; '.join(causes) or plain}."] * naive
    return Choice(choice.solver, notes, solutions_of([choice, *others]), causes, finding_ms)
