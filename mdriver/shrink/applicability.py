"""MIOpen runs a solver that is named even where it does not apply, and the result may then be wrong. Its Find knows."""

from collections.abc import Callable, Mapping

from mdriver.base.status import Status
from mdriver.commands.lib.variables import FIND_MODE, ONLY_SOLVER
from mdriver.harness.record import Record
from mdriver.shrink.failure import Failure


def unless_inapplicable(record: Record, solver: str, run_find: Callable[[Mapping[str, str]], Record]) -> Record:
    """The trial's record, or Find's refusal. `run_find` runs the same problem with further variables."""
    if not (failure := Failure.of(record)) or failure.is_hang:  # Find would hang too, and for longer
        return record
    found = run_find({ONLY_SOLVER: solver, FIND_MODE: "NORMAL", "MIOPEN_DEBUG_DISABLE_FIND_DB": "1"})
    return found if found.status is Status.UNSUPPORTED else record
