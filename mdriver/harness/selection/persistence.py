"""The only changes that a run makes to the tuning database. Each returns its notes for the user."""

from collections.abc import Sequence

from mdriver.base.errors import MdriverError
from mdriver.harness.job import Tuning
from mdriver.harness.selection.candidates import Candidates
from mdriver.harness.selection.database import Entry, TuningDatabase
from mdriver.harness.selection.race import Standing


def before_race(database: TuningDatabase, candidates: Candidates, policy: Tuning) -> list[str]:
    """A search whose result could not be kept is refused before it starts."""
    if candidates.searches:
        database.check_writable()
    if policy is Tuning.DB_CLEAN and (first := candidates.ranked[0]).tunable:
        return [f"Tuning: removed {database.forget(first.key)} stored result(s) of this problem."]
    return []


def keep_winners(database: TuningDatabase, standings: Sequence[Standing], policy: Tuning) -> list[str]:
    notes = []
    for one in standings:
        if one.search_ms is not None:
            database.store(one.candidate.key, one.plan.variant, one.search_ms)
            solver = one.candidate.solver
            variants = f"{len(one.candidate.plans)} variants" + f" of {solver.name}" * bool(solver.id)
            notes.append(f"Tuning: kept the fastest of {variants} in {database.path}.")
    raced = {f.candidate.find_key: Entry(f.plan.variant, f.race_ms) for f in standings if f.race_ms is not None}
    try:
        if raced:
            database.store_all(raced)
    except MdriverError as error:  # a run needs no database
        if policy.may_search:
            raise
        notes.append(f"Note: {error}.")
    return notes
