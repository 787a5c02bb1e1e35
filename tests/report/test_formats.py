"""CSV, Markdown and JUnit XML."""

import re
from xml.etree import ElementTree

from hypothesis import strategies as st

from tests.report.records import (
    DIAGNOSED,
    HOSTILE,
    IN_ORDER,
    MIXED,
    assert_shows_the_diagnoses,
    csv_rows,
    hostile_records,
    letters,
    lines,
    ran,
    rendered,
    report,
)
from tests.support import SAMPLES
from tests.support.examples import check_examples


def test_csv_has_failures_first_then_the_costliest(mdriver):
    rows = csv_rows(report(mdriver, MIXED, "csv"))
    assert [row["command"] for row in rows] == IN_ORDER
    assert [row["total_ms"] for row in rows] == ["", "", "", 30, "", 10, 0, ""]
    assert [row["share_of_total"] for row in rows] == ["", "", "", 0.75, "", 0.25, 0, ""]
    figures = ("time_ms", "gb_per_s", "tflop_per_s", "speed_against_peer", "share_of_floor", "device")
    assert [rows[5][name] for name in figures] == [10, 0.4, 0.2, 0.5, 0.2, "cuda, Big GPU (sm_90)"]
    assert (rows[0]["message"], rows[0]["reproduce"]) == ("y is wrong", "mdriver conv -n 4 --seed 1")
    assert rows[2]["message"] == "'-n must be at least 1"


def test_markdown_is_the_default_and_loads_nothing_heavy(mdriver):
    result = mdriver.fresh.env(PYTHONPROFILEIMPORTTIME=1)("report -", stdin=lines(MIXED))
    assert result.code == 0 and not re.search(r"\| +(numpy|matplotlib|jinja2)$", result.err, re.MULTILINE)
    page = rendered(result.out)
    assert page.column("command") == IN_ORDER
    assert page.column("share of total")[3:6] == ["75.0%", "", "25.0%"]
    assert "device" not in page.rows[0]
    expected = [
        "1 failed, 1 crashed, 1 invalid, 3 passed, 1 unverified, 1 unsupported",
        "Device: cuda, Big GPU (sm_90); kernels by mdriver\n",
        "40 ms in all, for 16 calls of 3 passes",
        "2.00 speed against the peer, geometric mean of 2 passes",  # of 8 and 0.5; a wrong result does not count
        "says nothing about MIOpen",
        "y is wrong\nreproduce: mdriver conv -n 4 --seed 1",
        "pool -n 1: no pool yet",
    ]
    places = [page.text.index(text) for text in expected]
    assert places == sorted(places)


def test_files_of_different_devices_are_merged(mdriver):
    installed = {"backend": "miopendriver", "device": "Other GPU", "arch": None, "kernels": "MIOpen"}
    mdriver.write("other.jsonl", lines([ran("pool -n 1", None, samples_ms=[3.0], bytes=None, flops=None, **installed)]))
    page = rendered(mdriver(f"report {SAMPLES}/results-1.jsonl other.jsonl").out)
    assert "kernels by mdriver; the times are a processor's, not a GPU's" in page.text
    assert "Device: miopendriver, Other GPU; kernels by MIOpen\n" in page.text
    assert page.column("status") == ["failed", "invalid", "passed", "passed"]
    assert [page.column(name)[2] for name in ("device", "kernels", "ms")] == [
        "miopendriver, Other GPU",
        "MIOpen",
        "3.0000",
    ]
    assert page.column("TFLOP/s")[3] == "0.0000165"


def test_junit_outcomes_and_counts(mdriver):
    root = ElementTree.fromstring(report(mdriver, MIXED, "junit"))
    for element in (root, root.find("testsuite")):
        assert [element.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["8", "1", "2", "1"]
    cases = {case.get("name"): case for case in root.iter("testcase")}
    assert {name: case[0].tag for name, case in cases.items()} == {
        "conv -n 4 [fwd]": "failure",
        "conv -n 3": "error",
        "conv -n 0": "error",
        "conv -n 2 [fwd] [quick]": "system-out",
        "conv -n 2 [fwd] [slow]": "system-out",
        "conv -n 1 [fwd]": "system-out",
        "conv -n 5 [fwd]": "system-out",
        "pool -n 1": "skipped",
    }
    assert cases["conv -n 4 [fwd]"][0].text == "y is wrong\nreproduce: mdriver conv -n 4 --seed 1"
    assert cases["conv -n 2 [fwd] [quick]"][0].text.startswith("unverified")
    assert float(cases["conv -n 1 [fwd]"].get("time")) == 0.01


def test_junit_names_depend_on_no_time_order_or_choice_of_solver(mdriver):
    def sources_by_name(records):
        cases = ElementTree.fromstring(report(mdriver, records, "xml")).iter("testcase")
        return {case.get("name"): re.search("source: (.*)", case[0].text)[1] for case in cases}

    first = [ran("conv", 1.0, source="list:1"), ran("conv", 2.0, source="list:2")]
    second = [ran("conv", 1.0, source="list:2", solver="other"), ran("conv", 2.0, source="list:1")]
    assert sources_by_name(first) == sources_by_name(second) == {"conv [fwd]": "list:1", "conv [fwd] #2": "list:2"}


def test_a_job_that_died_does_not_look_green(mdriver):
    mdriver.write("torn.jsonl", lines([ran("conv", 1.0)]) + '{"format": 1, "comm')
    mdriver.write("empty.jsonl", "")
    result = mdriver("report torn.jsonl empty.jsonl --format junit")
    notes = [
        "torn.jsonl:2: note: the last record is incomplete, and is left out",
        "empty.jsonl: note: it holds no records",
    ]
    assert (result.code, result.err.splitlines()) == (0, notes)
    root = ElementTree.fromstring(result.out)
    assert (root.get("errors"), [error.get("message") for error in root.iter("error")]) == ("1", notes[:1])


def test_hostile_text_stays_text(mdriver):
    marks = st.sampled_from([*"=+-@\t\r\n |`\\<>[]()!*_~&#$\"',;", "```", "&lt;", "<b>", "]]>", "\udc80"])
    text = st.lists(marks | st.characters(codec="utf-8"), min_size=1, max_size=8).map("".join)

    def check(texts):
        records = hostile_records(texts)
        commands = sorted(letters(record["command"]) for record in records)

        rows = csv_rows(report(mdriver, records, "csv"))
        cells = [cell for row in rows for cell in row.values() if isinstance(cell, str)]
        assert not any(cell.startswith(("\t", "\r")) or cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
        assert sorted(letters(row["command"]).lstrip("'") for row in rows) == sorted(c.lstrip("'") for c in commands)

        page = rendered(report(mdriver, records, "md"))
        assert " ".join(sorted(set(page.tags))) == "code h1 h2 li p pre strong table tbody td th thead tr ul"
        assert (page.tags.count("h1"), page.tags.count("h2"), page.tags.count("table")) == (1, 3, 1)
        assert sorted(map(letters, page.column("command"))) == commands
        assert set(page.column("ms")) == {"1.0000"}

        root = ElementTree.fromstring(report(mdriver, records, "junit"))
        assert len({case.get("name") for case in root.iter("testcase")}) == len(records)
        messages = sorted(letters(failure.get("message")) for failure in root.iter("failure"))
        assert messages == sorted(map(letters, [*HOSTILE, *texts]))

    check_examples(check, text, count=200)


def test_every_format_shows_what_the_log_said(mdriver):
    rows = csv_rows(report(mdriver, DIAGNOSED, "csv"))
    assert list(rows[0].values())[-9:-3] == ["Naive, Wino<2-3>", "short\nslow", "", 1.5, "", ""]
    assert rows[-1]["log_fault"] == "GPU Hang"
    assert_shows_the_diagnoses(rendered(report(mdriver, DIAGNOSED, "md")))
    root = ElementTree.fromstring(report(mdriver, DIAGNOSED, "junit"))
    assert "from the log: MIOpen chose: Gemm" in "".join(root.itertext()) and root.get("failures") == "0"
    assert "log" not in report(mdriver, MIXED, "md")


def test_each_peer_is_named(mdriver):
    records = [ran(f"conv -n {n}", n, peer_ms=1.0, peer=peer) for n, peer in ((2, "MIOpen"), (1, "mine.py"))]
    page = rendered(report(mdriver, records, "md"))
    assert page.column("peer") == ["MIOpen", "mine.py"] and "Peer: MIOpen" in page.text and "Torch" not in page.text


def test_settings_tell_rows_apart(mdriver):
    records = [ran("conv", 3.0), ran("conv", 1.0, environment={"MIOPEN_B": "<b> | `c`", "MIOPEN_A": "1"})]
    labels = ["conv", "MIOPEN_A=1 MIOPEN_B='<b> | `c`' conv"]
    rows = csv_rows(report(mdriver, records, "csv"))
    assert {row["command"]: row["share_of_total"] for row in rows} == dict(zip(labels, (0.75, 0.25), strict=True))
    assert rendered(report(mdriver, records, "md")).column("command") == labels
    cases = ElementTree.fromstring(report(mdriver, records, "junit")).iter("testcase")
    assert [case.get("name") for case in cases] == [f"{label} [fwd]" for label in labels]
