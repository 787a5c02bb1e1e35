"""The tables at the end of a sweep."""

from collections.abc import Mapping

from mdriver.batch.rows import HEADINGS, NUMERIC, SPARED_IN_TURN, row_of
from mdriver.results.figures import axis_heading, fixed
from mdriver.results.sweeps import Sweeps
from mdriver.results.tables import Row, Tables


def print_sweeps(sweeps: Sweeps, top: int | None) -> None:
    """The rest of a command stands once: above the table if there is only one, or else in its first row."""
    headings = {axis: axis_heading(axis, HEADINGS) for axis in sweeps.axes}
    numeric = [headings[axis] for axis in sweeps.axes if sweeps.is_numeric(axis)]
    tables = Tables(
        [*NUMERIC, *numeric], [heading for heading in SPARED_IN_TURN if heading != "command"], folded="command"
    )

    def setting(point: Mapping[str, str]) -> Row:
        return {heading: point.get(axis, "") for axis, heading in headings.items()}

    if sweeps.only_command:
        tables.print_line(sweeps.only_command)
    rows: list[Row] = []
    listed = [
        (series.command, cost, rivals) for series in sweeps.series[:top] for rivals in series.points for cost in rivals
    ]
    for place, (command, cost, rivals) in enumerate(listed):
        row = {"command": "", "pass": "", **setting(cost.record.point), **row_of(cost, rivals)}
        if place and command == listed[place - 1][0]:
            row |= {"command": "", "modules": ""}
        else:
            row["command"] = "" if sweeps.only_command else command
        rows.append(row)
    once_each = all(cost.record.calls == 1 for _, cost, _ in listed)
    tables.print([row | {"calls": "", "total ms": ""} for row in rows] if once_each else rows)
    if hidden := sweeps.series[top:] if top else ():
        tables.print_line(f"not shown: {len(hidden)} more\n")
    tables.print(
        [{**setting(one.setting), "total ms": fixed(one.ms, 4), "vs best": f"{one.ratio:.2f}"} for one in sweeps.totals]
    )
    if sweeps.scope:
        tables.print_line(sweeps.scope)
