"""JUnit XML, with a test case for each record."""

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from mdriver.base.status import Status
from mdriver.harness.record import Record
from mdriver.report.contents import Report, explanation
from mdriver.report.text import printable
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
    outcomes = Counter(_OUTCOMES.get(record.status) for record in report.records)
    totals = {
        "name": "mdriver",
        "tests": str(len(report.records)),
        "failures": str(outcomes["failure"]),
        "errors": str(outcomes["error"]),
        "skipped": str(outcomes["skipped"]),
        "time": _seconds(sum(record.time_ms or 0 for record in report.records)),
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    if report.devices:
        properties = SubElement(suite, "properties")
        for device in report.devices:
            SubElement(properties, "property", name="device", value=device)
    names = _names(report)
    suite.extend([_case(row.record, names[id(row.record)]) for row in report.rows])
    indent(root)
    return printable(f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n')


def _names(report: Report) -> dict[int, str]:
    """By the record's id. CI follows a test by its name, so nothing that a time decides is part of it."""
    rivals = Counter(map(pass_of, report.records))
    uses: Counter[str] = Counter()
    names = {}
    for record in sorted(report.records, key=lambda record: record.source or ""):
        details = (
            record.pass_name,
            record.solver if rivals[pass_of(record)] > 1 else None,  # else Find may choose another next time
            record.hardware if len(report.by_hardware) > 1 else None,
        )
        words = (record.label or record.source or "no command", *(f"[{detail}]" for detail in details if detail))
        name = printable(" ".join(words))
        while uses[name]:
            uses[name] += 1
            name = f"{name} #{uses[name]}"
        uses[name] = 1
        names[id(record)] = name
    return names


def _case(record: Record, name: str) -> Element:
    case = Element("testcase", classname=f"mdriver.{record.op or 'commands'}", name=name, time=_seconds(record.time_ms))
    if outcome := _OUTCOMES.get(record.status):
        element = SubElement(case, outcome, message=record.message)
        if outcome != "skipped":
            element.set("type", record.status.value)
            element.text = explanation(record)
    SubElement(case, "system-out").text = "\n".join(_output(record))
    return case


def _output(record: Record) -> Iterator[str]:
    yield f"{record.status}: {record.message}" if record.message else record.status
    facts = {"source": record.source, "device": record.hardware, "kernels": record.kernels, "solver": record.solver}
    yield from (f"{name}: {fact}" for name, fact in facts.items() if fact)
    yield from record.notes
    yield from (f"from the log: {remark}" for remark in remarks(record))


def _seconds(ms: float | None) -> str:
    return f"{(ms or 0) / 1e3:.9f}"
