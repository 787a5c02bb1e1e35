"""A comparison in words, which every format shares, and what `compare` prints ahead of its verdict."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from rich.text import Text

from mdriver.commands.lib.text import device_line, status_word
from mdriver.harness.record import Record
from mdriver.results.change import Verdict
from mdriver.results.comparison import Comparison, Pair
from mdriver.results.figures import fixed, some_modules
from mdriver.results.tables import Tables

NUMERIC = ("old ms", "new ms", "change", "95% interval", "old range")
_STYLES = {
    **dict.fromkeys((Verdict.BROKEN, Verdict.MISSING, Verdict.SLOWER), "bold red"),
    **dict.fromkeys((Verdict.UNCLEAR, Verdict.UNTIMED, Verdict.NO_RESULT), "yellow"),
    **dict.fromkeys((Verdict.FASTER, Verdict.FIXED), "green"),
    **dict.fromkeys((Verdict.NEW, Verdict.SAME), ""),
}
_WORDS = {verdict.value: Text(verdict, style=style) for verdict, style in _STYLES.items()}


def print_comparison(comparison: Comparison) -> None:
    tables = Tables(NUMERIC, spared_in_turn=("modules", "old range", "95% interval", "old ms"))
    for line in devices(comparison):
        tables.console.print(Text(line), soft_wrap=True)
    tables.print([{**row, "verdict": _WORDS[row["verdict"]]} for row in rows(comparison)])
    for line in summary(comparison):
        tables.console.print(line, soft_wrap=True)


def devices(comparison: Comparison) -> Iterator[str]:
    olds = (old for pair in comparison.pairs for old in pair.olds)
    for side, records in (("old", olds), ("new", (pair.new for pair in comparison.pairs))):
        for line in dict.fromkeys(device_line(record) for record in records if record and record.kernels):
            yield f"{side}: {line.removeprefix('Device: ')}"


def summary(comparison: Comparison) -> Iterator[str]:
    if singles := sum(change.single_average for change in comparison.changes):
        note = f"note: in {singles} of the rows, a single average from MIOpenDriver is held against the threshold"
        yield f"{note}; --noise gives it an interval"
    if mean := comparison.mean_ratio:
        yield f"geometric mean of new time over old: {mean:.3f} ({mean - 1:+.1%}), over {len(comparison.changes)} rows"
    counts = ", ".join(f"{count} {verdict}" for verdict, count in comparison.counts.items())
    yield f"{len(comparison.pairs)} in all" + f": {counts}" * bool(counts)


def rows(comparison: Comparison) -> Iterator[dict[str, str]]:
    """One for each pair, the worst first."""
    rivals: dict[object, dict[object, Record]] = defaultdict(dict)  # one for each solver, however many seeds it has
    for record in (pair.record for pair in comparison.pairs):
        rivals[record.label, record.pass_name][record.kernels, record.solver] = record
    return (_row(pair, rivals[pair.record.label, pair.record.pass_name].values()) for pair in comparison.pairs)


def _row(pair: Pair, rivals: Iterable[Record]) -> dict[str, str]:
    change, record, probe = pair.change, pair.record, pair.new_probe
    interval, times = change and change.interval, pair.old_times
    first, others = (
        pair.old or record,
        [one for one in rivals if (one.kernels, one.solver) != (record.kernels, record.solver)],
    )
    return {
        "command": record.label,
        "pass": record.pass_name or "",
        "verdict": pair.verdict.value,
        "old ms": _time(pair.old_ms),
        "new ms": _time(pair.new.time_ms if pair.new else None),
        "change": f"{change.ratio - 1:+.1%}" if change else "",
        "95% interval": f"{interval[0] - 1:+.1%} to {interval[1] - 1:+.1%}" if interval else "",
        "old range": f"{_time(min(times))} to {_time(max(times))}" if len(times) > 1 else "",
        "solver": _in_turn(first.solver_among(others), record.solver_among(others)),
        "status": _in_turn(status_word(first), status_word(record)) + (f" (new probe {probe})" if probe else ""),
        "modules": some_modules(record.modules),
    }


def _in_turn(old: str | None, new: str | None) -> str:
    return f"{old} -> {new}" if old and new and old != new else old or new or ""


def _time(ms: float | None) -> str:
    return "" if ms is None else fixed(ms, 4)
