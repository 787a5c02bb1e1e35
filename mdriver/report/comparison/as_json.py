"""One JSON object, for scripts. docs/compare.md lists its fields."""

import json

from mdriver.harness.record import Record
from mdriver.results.comparison import Comparison, Pair


def render(comparison: Comparison) -> str:
    document = {
        "format": 1,
        "passed": comparison.passes,
        "baselines": comparison.old_names,
        "new": comparison.new_name,
        "threshold": comparison.threshold,
        "mean_ratio": comparison.mean_ratio,
        "counts": {verdict.value: count for verdict, count in comparison.counts.items()},
        "reasons": [{"text": one.text, "allowed": one.is_allowed} for one in comparison.objections],
        "rows": list(map(_row, comparison.pairs)),
    }
    return json.dumps(document, indent=1) + "\n"


def _row(pair: Pair) -> dict[str, object]:
    record, change = pair.record, pair.change
    return {
        "command": record.command,
        "environment": record.environment,
        "pass": record.pass_name,
        "verdict": pair.verdict.value,
        "ratio": change and change.ratio,
        "interval": change and change.interval,
        "old": pair.old and {**_side(pair.old), "times_ms": pair.old_times},
        "new": pair.new and _side(pair.new),
    }


def _side(record: Record) -> dict[str, object]:
    names = ("status", "message", "reproduce", "solver", "time_ms")
    return {name: getattr(record, name) for name in names}
