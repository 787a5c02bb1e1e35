"""Markdown as GitHub and GitLab read it."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from mdriver.base.status import Status
from mdriver.harness.record import Record
from mdriver.report.columns import for_readers, heading_of
from mdriver.report.contents import Report, explanation
from mdriver.report.markdown import code, code_block, inline, table_lines, table_of
from mdriver.results import diagnoses
from mdriver.results.figures import fixed
from mdriver.results.sweeps import Sweeps, rest_of


def render(report: Report) -> str:
    return "\n\n".join(["# mdriver report", *sections(report)]) + "\n"


def sections(report: Report, heading: str = "##") -> Iterator[str]:
    yield ", ".join(f"**{count} {status}**" for status, count in report.counts.items())
    facts = [f"Device: {inline(device)}" for device in report.devices]
    facts += [f"Peer: {inline(peer)}" for peer in report.peers]
    facts += [f"**{figure}** {meaning}" for figure, meaning in report.headlines]
    if facts := [*facts, *report.caveats]:
        yield "\n".join(f"- {fact}" for fact in facts)
    if report.failures:
        yield f"{heading} Failures"
        for record in report.failures:
            yield from _explained(record)
    if report.troubled:
        yield f"{heading} {diagnoses.HEADING}"
        yield diagnoses.caveat(report.troubled)
        for record in report.troubled:
            yield ", ".join(filter(None, (code(record.label), inline(record.source or ""))))
            yield code_block("\n".join(diagnoses.remarks(record)))
    if report.sweeps and report.sweeps.scope:
        yield f"{heading} Totals"
        yield from _totals(report.sweeps)
    yield f"{heading} Results"
    if command := _only_command(report):
        yield code(command)
    yield "\n".join(_table(report, with_commands=not command))
    if unsupported := [row.record for row in report.rows if row.record.status is Status.UNSUPPORTED]:
        yield f"{heading} Not supported"
        yield "\n".join(f"- {code(record.label)}: {inline(record.message)}" for record in unsupported)


def _explained(record: Record) -> Iterator[str]:
    facts = (code(record.label), *(inline(fact or "") for fact in (record.pass_name, record.solver, record.source)))
    yield f"**{record.status}**: {', '.join(filter(None, facts))}"
    if details := explanation(record):
        yield code_block(details)


def _totals(sweeps: Sweeps) -> Iterator[str]:
    rows = [
        {heading_of(axis): total.setting[axis] for axis in sweeps.axes}
        | {"total ms": fixed(total.ms, 3), "vs best": f"{total.ratio:.2f}"}
        for total in sweeps.totals
    ]
    if rows:
        yield "\n".join(table_of(rows, ("total ms", "vs best")))
    yield sweeps.scope


def _table(report: Report, with_commands: bool) -> Iterator[str]:
    columns = [one for one in for_readers(report) if one.name != "command" or with_commands]
    texts: Iterable[list[str]] = ([column.text(row) for column in columns] for row in report.rows)
    if report.sweeps and with_commands:
        rests = ["", *(rest_of(row.record) for row in report.rows)]
        once = (rest * (rest != previous) for previous, rest in pairwise(rests))
        texts = ([status, rest, *others] for (status, _, *others), rest in zip(texts, once, strict=True))
    numeric = {column.heading for column in columns if column.number_format}
    return table_lines([column.heading for column in columns], texts, numeric)


def _only_command(report: Report) -> str | None:
    """Of a sweep, without what varies."""
    rests = {rest_of(record) for record in report.records} if report.sweeps else set()
    return rests.pop() if len(rests) == 1 else None
