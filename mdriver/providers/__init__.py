"""Who computes: mdriver's own kernels, a library, or a user's file or function."""

import os
import re
from typing import Any

from mdriver.base.errors import UsageError, suggest
from mdriver.core.op import Op
from mdriver.core.solver import Solver
from mdriver.providers.builtin import Builtin
from mdriver.providers.function import SolverFunction
from mdriver.providers.miopen import MIOpen
from mdriver.providers.provider import Provider, Scope, SolverSpec
from mdriver.providers.solver_file import SolverFile
from mdriver.providers.torch import Torch

_LIBRARIES: tuple[type[Provider], ...] = (MIOpen, Torch)
_CLAIMING: tuple[type[Provider], ...] = (SolverFunction, *_LIBRARIES, SolverFile)  # in this order

BUILTIN = Builtin()
DEFAULT_SOLVER = SolverSpec(BUILTIN)


def parse_solvers(text: str) -> tuple[SolverSpec, ...]:
    """The only place that reads a value of --solver. A path may have commas, and so may a name between < and >."""
    if "," not in text or os.path.isfile(re.sub(r":[\w.]+$", "", text)):  # noqa: PTH113 (it cannot raise)
        return (parse_solver(text),)
    if not all(parts := [part.strip() for part in re.split(r",(?![^<>]*>)", text)]):
        raise UsageError(f"--solver: {text!r} lacks a name beside a comma")
    return tuple(dict.fromkeys(map(parse_solver, parts)))


def parse_solver(text: str) -> SolverSpec:
    claims = (kind.parse(text) for kind in _CLAIMING)
    return next(filter(None, claims), None) or Builtin.parse(text)


PEER = parse_solver(Torch.spelling)


def solvers_of(spec: SolverSpec, op: Op, option: str = "--solver") -> list[Solver[Any]]:
    """Whether or not they apply to a problem."""
    solvers = spec.provider.solvers(op)
    if spec.name is None:
        return [solver for solver in solvers if solver.portable or spec.scope is not Scope.PORTABLE]
    if named := spec.provider.solver_named(op, spec.name):
        return [named]
    names = [*(solver.name for solver in solvers), *(kind.spelling for kind in _LIBRARIES), Scope.PORTABLE, Scope.ALL]
    offered = f"{', '.join(names)} or a {SolverFile.spelling} or {SolverFunction.spelling}{suggest(spec.name, names)}"
    raise UsageError(f"{option}: this op has no {spec.name!r}, only {offered}")


def check_solver(spec: SolverSpec, op: Op, option: str = "--solver") -> None:
    """Runs none of the user's code."""
    spec.provider.check()
    if spec.name is not None:
        solvers_of(spec, op, option)
