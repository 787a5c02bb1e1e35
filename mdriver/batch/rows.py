"""The cells of a batch's tables."""

import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.text import Text

from mdriver.base.status import Status
from mdriver.commands.lib.text import status_word
from mdriver.harness.record import Record
from mdriver.results import diagnoses
from mdriver.results.figures import fixed, some_modules
from mdriver.results.ranking import Cost, is_arithmetic
from mdriver.results.tables import Row

_STYLES = {
    Status.PASSED: "green",
    **dict.fromkeys((Status.FAILED, Status.CRASHED), "bold red"),
    **dict.fromkeys((Status.INVALID, Status.UNSUPPORTED), "yellow"),
}
SPARED_IN_TURN = (
    *("command", "workspace", "allowed", "floor ms", "peer ms", "total ms", "modules"),
    *("solver", "GB/s", "TFLOP/s", "calls", "solver in log"),
)


class _Figure(NamedTuple):
    decimals: int
    of: Callable[[Record], float | None]
    digits: int = 3


_FIGURES = {
    "ms": _Figure(4, lambda record: record.time_ms),
    "GB/s": _Figure(1, lambda record: record.gb_per_s),
    "peer ms": _Figure(4, lambda record: record.peer_ms),
    "speed vs peer": _Figure(2, lambda record: record.speed_against_peer, digits=2),
    "floor ms": _Figure(4, lambda record: record.floor_ms),
    "share of floor": _Figure(2, lambda record: record.share_of_floor, digits=2),
}


_COSTS = ("TFLOP/s", "calls", "total ms", "share", "workspace")
NUMERIC = (*_FIGURES, *_COSTS, "vs best")
HEADINGS = {"#", "command", "pass", "status", "unchecked", "Find", *SPARED_IN_TURN, *NUMERIC}


def row_of(cost: Cost, rivals: Sequence[Cost]) -> Row:
    record, total_ms, share = cost
    rate = record.tflop_per_s if is_arithmetic(record) else None
    return {
        "command": record.label,
        "pass": record.pass_name or "",
        "solver": record.solver_among(rival.record for rival in rivals) or "",
        "solver in log": diagnoses.logged_solvers(record),
        "status": styled_status(record),
        "unchecked": ",".join(record.unchecked),
        **means_of([record]),
        "TFLOP/s": fixed(rate, 1) if rate else "",
        "calls": str(record.calls),
        "total ms": "" if total_ms is None else fixed(total_ms, 4),
        "share": "" if share is None else f"{share:.1%}",
        **_particulars(record, rivals),
        "modules": some_modules(record.modules),
    }


def _particulars(record: Record, rivals: Sequence[Cost]) -> Row:
    """Only where a library's solvers are held against its Find."""
    shown = len(rivals) > 1 and any(rival.record.chosen_by_find for rival in rivals)
    cells = {
        "Find": "chosen" * record.chosen_by_find,
        "workspace": "" if record.workspace is None else str(record.workspace),
        "allowed": ",".join(record.allowed),
    }
    return {heading: cell * shown for heading, cell in cells.items()}


def outcome_word(record: Record) -> str:
    return "skipped" if record.is_skipped else status_word(record)


def styled_status(record: Record) -> Text:
    return Text(outcome_word(record), style=_STYLES.get(record.status, ""))


def means_of(records: Sequence[Record]) -> Row:
    means: Row = {}
    for heading, figure in _FIGURES.items():
        values = list(filter(None, map(figure.of, records)))
        mean = statistics.geometric_mean(values) if len(values) > 1 else sum(values)  # the latter is far quicker
        means[heading] = fixed(mean, figure.decimals, figure.digits) if values else ""
    return means
