"""What `compare` prints ahead of its verdict."""

from collections import Counter, defaultdict

from rich.text import Text

from mdriver.commands.lib.text import device_line, status_word
from mdriver.harness.record import Record
from mdriver.results.change import Verdict
from mdriver.results.comparison import Comparison, Pair
from mdriver.results.tables import Row, Tables

_STYLES = {
    **dict.fromkeys((Verdict.BROKEN, Verdict.MISSING, Verdict.SLOWER), "bold red"),
    **dict.fromkeys((Verdict.UNCLEAR, Verdict.UNTIMED, Verdict.NO_RESULT), "yellow"),
    **dict.fromkeys((Verdict.FASTER, Verdict.FIXED), "green"),
    **dict.fromkeys((Verdict.NEW, Verdict.SAME), ""),
}
_WORDS = {verdict: Text(verdict, style=style) for verdict, style in _STYLES.items()}
_PLACES = {verdict: place for place, verdict in enumerate(Verdict)}


def print_comparison(comparison: Comparison) -> None:
    tables = Tables(("old ms", "new ms", "change", "95% interval"), spared_in_turn=("95% interval", "old ms"))
    for side in ("old", "new"):
        records = (getattr(pair, side) for pair in comparison.pairs)
        for line in dict.fromkeys(device_line(record) for record in records if record and record.kernels):
            tables.console.print(Text(f"{side}: {line.removeprefix('Device: ')}"), soft_wrap=True)
    pairs = sorted(comparison.pairs, key=lambda p: (_PLACES[p.verdict], -p.change.ratio if p.change else 0))
    rivals = defaultdict(list)
    for pair in pairs:
        rivals[pair.record.label, pair.record.pass_name].append(pair.record)
    tables.print([_row(pair, rivals[pair.record.label, pair.record.pass_name]) for pair in pairs])
    if singles := sum(change.single_average for change in comparison.changes):
        note = f"note: in {singles} of the rows, a single average from MIOpenDriver is held against the threshold"
        tables.console.print(f"{note}; --noise gives it an interval", soft_wrap=True)
    if mean := comparison.mean_ratio:
        count = len(comparison.changes)
        tables.console.print(f"geometric mean of new time over old: {mean:.3f} ({mean - 1:+.1%}), over {count} rows")
    counts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(pair.verdict for pair in pairs).items())
    tables.console.print(f"{len(pairs)} in all" + f": {counts}" * bool(counts))


def _row(pair: Pair, rivals: list[Record]) -> Row:
    old, new, change = pair
    interval, record, probe = change and change.interval, pair.record, pair.new_probe
    first, others = old or record, [one for one in rivals if one is not record]
    return {
        "command": record.label,
        "pass": record.pass_name or "",
        "verdict": _WORDS[pair.verdict],
        "old ms": _time(old),
        "new ms": _time(new),
        "change": f"{change.ratio - 1:+.1%}" if change else "",
        "95% interval": f"{interval[0] - 1:+.1%} to {interval[1] - 1:+.1%}" if interval else "",
        "solver": _in_turn(first.solver_among(others), record.solver_among(others)),
        "status": _in_turn(status_word(first), status_word(record)) + (f" (new probe {probe})" if probe else ""),
    }


def _in_turn(old: str | None, new: str | None) -> str:
    return f"{old} -> {new}" if old and new and old != new else old or new or ""


def _time(record: Record | None) -> str:
    return f"{record.time_ms:.4f}" if record and record.time_ms is not None else ""
