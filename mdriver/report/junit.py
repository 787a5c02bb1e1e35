"""Test cases as JUnit XML."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from mdriver.base.printable import printable


class Case(NamedTuple):
    group: str
    name: str
    ms: float | None = None
    outcome: str | None = None  # failure, error or skipped
    kind: str = ""  # of a failure or an error
    message: str = ""
    details: str = ""
    output: str = ""


def case_name(label: str, *details: str | None) -> str:
    return " ".join([label, *(f"[{detail}]" for detail in details if detail)])


def unique(names: Iterable[str]) -> Iterator[str]:
    uses: Counter[str] = Counter()
    for name in map(printable, names):
        while uses[name]:
            uses[name] += 1
            name = f"{name} #{uses[name]}"
        uses[name] = 1
        yield name


def document(name: str, cases: Sequence[Case], devices: Sequence[str]) -> str:
    outcomes = Counter(case.outcome for case in cases)
    totals = {
        "name": name,
        "tests": str(len(cases)),
        "failures": str(outcomes["failure"]),
        "errors": str(outcomes["error"]),
        "skipped": str(outcomes["skipped"]),
        "time": _seconds(sum(case.ms or 0 for case in cases)),
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    if devices:
        properties = SubElement(suite, "properties")
        for device in devices:
            SubElement(properties, "property", name="device", value=device)
    suite.extend(list(map(_element, cases)))
    indent(root)
    return printable(f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n')


def _element(case: Case) -> Element:
    element = Element("testcase", classname=case.group, name=case.name, time=_seconds(case.ms))
    if case.outcome:
        outcome = SubElement(element, case.outcome, message=case.message)
        if case.outcome != "skipped":
            outcome.set("type", case.kind)
            outcome.text = case.details
    SubElement(element, "system-out").text = case.output
    return element


def _seconds(ms: float | None) -> str:
    return f"{(ms or 0) / 1e3:.9f}"
