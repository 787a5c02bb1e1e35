"""Gathers what is said of one problem, within bounds."""

import re

from mdriver.harness.record import Diagnosis
from mdriver.providers.miopen.solver_names import NAMES

_MOST_KEPT = 8  # solvers, and warnings
_SOLVER_ID = re.compile(r" -S ([1-9][0-9]{0,2})(?!\S)")  # mdriver's own ids have four digits


def merged(first: Diagnosis | None, second: Diagnosis | None) -> Diagnosis | None:
    if not (first and second):
        return first or second
    return Diagnosis(
        solvers=list(dict.fromkeys(first.solvers + second.solvers))[:_MOST_KEPT],
        warnings=list(dict.fromkeys(first.warnings + second.warnings))[:_MOST_KEPT],
        fault=first.fault or second.fault,
    )


def from_solver_id(command: str) -> Diagnosis | None:
    """Of a logged command."""
    found = _SOLVER_ID.search(command) if command.startswith("conv") else None
    return found and Diagnosis(solvers=[NAMES.get(int(found[1]), f"solver {found[1]}")])
