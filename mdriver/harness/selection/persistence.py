"""The only changes that a run makes to the tuning database. Each returns its notes for the user."""

from collections.abc import Sequence

from mdriver.base.errors import MdriverError
from mdriver.harness.job import Selection, Tuning
from mdriver.harness.selection.candidates import Candidates
from mdriver.harness.selection.database import Entry, TuningDatabase
from mdriver.harness.selection.race import Standing


def before_race(database: TuningDatabase, candidates: Candidates, selection: Selection) -> list[str]:
    """A search whose result could not be kept is refused before it starts."""
    if candidates.searches and not selection.only_lists:
        database.check_writable()
    if selection.tuning is Tuning.DB_CLEAN and (first := candidates.ranked[0]).tunable:
        return [f"Tuning: removed {database.forget(first.key)} stored result(s) of this problem."]
    return []


def keep_searched(database: TuningDatabase, verified: Standing) -> list[str]:
    if verified.search_ms is None:
        return []
    database.store(verified.candidate.key, verified.plan.variant, verified.search_ms)
    solver = verified.candidate.solver
    variants = f"{len(verified.candidate.plans)} variants" + f" of {solver.name}" * bool(solver.id)
    return [f"Tuning: kept the fastest of {variants} in {database.path}."]


def keep_ranking(database: TuningDatabase, standings: Sequence[Standing], policy: Tuning) -> list[str]:
    """Find's times. Only the winner's variant has been verified, so no other is kept."""
    raced = {
        one.candidate.find_key: Entry(one.plan.variant if one is standings[0] else None, one.race_ms)
        for one in standings
        if one.race_ms is not None
    }
    try:
        if raced:
            database.store_all(raced)
    except MdriverError as error:  # a run needs no database
        if policy.may_search:
            raise
        return [f"Note: {error}."]
    return []
