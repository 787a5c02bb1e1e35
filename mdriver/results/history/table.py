"""A history in words, which every format shares, and what `history` prints."""

from collections.abc import Iterator

from rich.text import Text

from mdriver.base.errors import abridged
from mdriver.results.figures import counted, fixed
from mdriver.results.history.trends import Finding, History, Kind, Trend
from mdriver.results.tables import Row, Tables

NUMERIC = ("change", "old ms", "new ms")
_STYLES = {"failing": "bold red", "slower": "bold red", "recovered": "yellow", "faster": "green"}


def extent(history: History) -> str:
    first, last = (f"{run.file} ({run.when})".removesuffix(" ()") for run in (history.runs[0], history.runs[-1]))
    if len(history.runs) == 1:
        return f"1 run, {first}; a trend needs a file for each of several"
    return f"{len(history.runs):,} runs, from {first} to {last}"


def tally(history: History) -> str:
    counts = ", ".join(f"{count:,} {state}" for state, count in history.counts.items())
    return f"{counted(len(history.trends), 'problem', 'problems')}: {counts}"


def absence(history: History) -> str:
    names = [
        f"{trend.problem.command} ({pass_text(trend)}, last in {history.runs[trend.last_run].file})"
        for trend in history.absent
    ]
    return f"not in the latest run: {abridged(names, 3, '; ')}" if names else ""


def rows(history: History) -> Iterator[dict[str, str]]:
    """One for each finding. Only a problem's first names it."""
    for trend in history.trends:
        names = {"command": trend.problem.command, "pass": pass_text(trend), "now": trend.state}
        for place, finding in enumerate(trend.findings):
            yield {heading: text * (place == 0) for heading, text in names.items()} | cells(history, trend, finding)


def pass_text(trend: Trend) -> str:
    return " ".join(filter(None, (trend.problem.pass_name, trend.problem.among and f"[{trend.problem.among}]")))


def cells(history: History, trend: Trend, finding: Finding) -> dict[str, str]:
    run, is_latest = history.runs[finding.run], finding.last_run == trend.last_run
    until = f" to {history.runs[finding.last_run].file}" * (finding.last_run > finding.run)
    changes = (f"{name} {old} -> {new}" for name, (old, new) in finding.changed.items())
    return {
        "finding": finding.kind + ", one run so far" * (finding.kind is Kind.STEP and is_latest),
        "run": f"since {run.file}" if finding.kind is Kind.FAILED and is_latest else run.file + until,
        "started": run.when,
        "tags": run.tag_text,
        "change": f"{finding.ratio - 1:+.1%}" if finding.ratio else "",
        "old ms": fixed(finding.before_ms, 4) if finding.before_ms else "",
        "new ms": fixed(finding.after_ms, 4) if finding.after_ms else "",
        "changed with it": "; ".join(changes) or "nothing recorded" * (finding.kind is Kind.STEP),
        "message": finding.message,
    }


def print_history(history: History) -> None:
    tables = Tables(NUMERIC, spared_in_turn=("message", "old ms", "new ms", "started", "now"), folded="command")
    tables.print_line(extent(history))
    styled: list[Row] = [{**row, "now": Text(row["now"], style=_STYLES.get(row["now"], ""))} for row in rows(history)]
    tables.print(styled)
    for line in filter(None, (absence(history), tally(history))):
        tables.print_line(line)
