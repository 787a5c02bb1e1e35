"""JUnit XML, with a test case for each record."""

from collections import Counter
from collections.abc import Iterator

from mdriver.base.status import Status
from mdriver.harness.record import Record
from mdriver.report import junit
from mdriver.report.contents import Report, explanation
from mdriver.results.diagnoses import remarks
from mdriver.results.ranking import pass_of

_OUTCOMES = {
    Status.FAILED: "failure",
    Status.CRASHED: "error",
    Status.INCOMPLETE: "error",
    Status.INVALID: "error",
    Status.UNSUPPORTED: "skipped",
}


def render(report: Report) -> str:
    records = sorted(report.records, key=lambda record: record.source or "")
    rivals = Counter(map(pass_of, records))
    names = (_name(record, rivals[pass_of(record)] > 1, len(report.by_hardware) > 1) for record in records)
    by_id = dict(zip(map(id, records), junit.unique(names), strict=True))
    return junit.document("mdriver", [_case(row.record, by_id[id(row.record)]) for row in report.rows], report.devices)


def _name(record: Record, has_rivals: bool, among_devices: bool) -> str:
    """CI follows a test by its name, so nothing that a time decides is part of it, such as Find's choice."""
    details = record.pass_name, record.solver if has_rivals else None, record.hardware if among_devices else None
    return junit.case_name(record.label or record.source or "no command", *details)


def _case(record: Record, name: str) -> junit.Case:
    group, outcome, output = (
        f"mdriver.{record.op or 'commands'}",
        _OUTCOMES.get(record.status),
        "\n".join(_output(record)),
    )
    details = explanation(record) if outcome else ""
    return junit.Case(group, name, record.time_ms, outcome, record.status.value, record.message, details, output)


def _output(record: Record) -> Iterator[str]:
    yield f"{record.status}: {record.message}" if record.message else record.status
    facts = {"source": record.source, "device": record.hardware, "kernels": record.kernels, "solver": record.solver}
    yield from (f"{name}: {fact}" for name, fact in facts.items() if fact)
    yield from record.notes
    yield from (f"from the log: {remark}" for remark in remarks(record))
