"""A comment on a pull request: the verdict, the rows that changed, and the others folded away."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from mdriver.report.markdown import code, inline, table_of
from mdriver.results import comparison_table
from mdriver.results.change import Verdict
from mdriver.results.comparison import Comparison

_ROOM_FOR_CHANGED, _ROOM_FOR_SAME = 40_000, 15_000  # characters; GitHub takes 65,536 in a comment


def render(comparison: Comparison) -> str:
    return "\n\n".join(_blocks(comparison)) + "\n"


def _blocks(comparison: Comparison) -> Iterator[str]:
    yield f"### mdriver compare: {'passed' if comparison.passes else 'FAILED'}"
    facts = [f"{'Allowed' if one.is_allowed else '**Failed**'}: {_reason(one.text)}" for one in comparison.objections]
    facts += comparison_table.summary(comparison)
    facts += map(code, comparison_table.devices(comparison))
    yield "\n".join(f"- {fact}" for fact in facts)
    objected = {id(pair) for objection in comparison.objections for pair in objection.pairs}
    changed: list[Mapping[str, str]] = []
    same: list[Mapping[str, str]] = []
    for pair, row in zip(comparison.pairs, comparison_table.rows(comparison), strict=True):
        (same if pair.verdict is Verdict.SAME and id(pair) not in objected else changed).append(row)
    if changed:
        yield from _table(changed, _ROOM_FOR_CHANGED)
    if same:
        yield f"<details><summary>{len(same)} the same</summary>"
        yield from _table(same, _ROOM_FOR_SAME)
        yield "</details>"


def _reason(text: str) -> str:
    count, _, rest = text.partition(" ")
    return f"{count} {inline(rest)}" if count.isdigit() else inline(text)


def _table(rows: Sequence[Mapping[str, str]], room: int) -> Iterator[str]:
    lines = table_of(rows, comparison_table.NUMERIC)
    fitting = sum(size <= room for size in accumulate(len(line) + 1 for line in lines))
    yield "\n".join(lines[:fitting])
    if hidden := len(lines) - fitting:
        yield f"Not shown: {hidden} more."
