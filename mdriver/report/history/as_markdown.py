"""The findings, as `history` prints them."""

from mdriver.report.markdown import inline, table_of
from mdriver.results.history import table
from mdriver.results.history.trends import History


def render(history: History) -> str:
    facts = [inline(table.extent(history)), table.tally(history), inline(table.absence(history))]
    blocks = ["# mdriver history", "\n".join(f"- {fact}" for fact in facts if fact)]
    if rows := list(table.rows(history)):
        blocks.append("\n".join(table_of(rows, table.NUMERIC)))
    return "\n\n".join(blocks) + "\n"
