"""The lines on what --shrink found."""

from collections.abc import Iterator

from mdriver.harness.record import Record, Shrunk


def shrunk_lines(record: Record) -> Iterator[str]:
    if shrunk := record.shrunk:
        subject = f"{record.pass_name} by {record.solver}" if record.solver else record.pass_name
        yield f"Shrink: {subject}, after {shrunk.runs} run{'s' * (shrunk.runs != 1)}"
        yield from (f"  {line}" for line in details(shrunk))


def details(shrunk: Shrunk | None) -> list[str]:
    """The command is last, where a script finds it."""
    return [*shrunk.findings, f"shrunk: {shrunk.command}"] if shrunk else []
