"""mdriver report, on records that the tests write."""

import base64
import csv
import hashlib
import html
import io
import json
import math
import os
import re
import resource
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support import SAMPLES

GPU = {"backend": "cuda", "device": "Big GPU", "arch": "sm_90", "kernels": "mdriver"}
COPY_BOUND = "the runtime's device copy of 9 bytes, which takes longer than the flops at 60.000 TFLOP/s from a loop of "
HOSTILE = [
    "=cmd|' /C calc'!A0",
    " \t@SUM(1)",
    "\r-1",
    "a;=1+1",
    "</script><script>document.title = 'ran'</script>",
    '"><img src=stray.png onerror="document.title = \'ran\'">',
    "![a](stray.png) [b](stray.html) www.example.org a@example.org",
    "a\\|b `` | c\\",
    "x\n```\n# heading\n| 1 | 2 |",
    "]]> \x00\x1b[31m \ud800 \uffff \u202e",
    "$\\frac{$ 漢字 {{ 7 * 7 }}",
]


def ran(command, time_ms, **fields):
    usual = {"status": "passed", "op": "conv", "pass": "fwd", "family": "conv NCHW", "solver": "direct", **GPU}
    return {**usual, "command": command, "time_ms": time_ms, "bytes": 4_000_000, "flops": 2_000_000_000, **fields}


def stopped(command, status, message, **fields):
    return {"command": command, "status": status, "message": message, **fields}


MIXED = [
    stopped("pool -n 1", "unsupported", "no pool yet"),
    ran("conv -n 1", 10.0, peer_ms=5.0, floor_ms=2.0, peer="PyTorch"),
    stopped("conv -n 0", "invalid", "-n must be at least 1"),
    ran("conv -n 2", 9.0, solver="slow", calls=15),
    ran("conv -n 2", 2.0, solver="quick", calls=15, peer_ms=16.0, status="unverified"),
    stopped("conv -n 3", "crashed", "it hung", reproduce="mdriver conv -n 3 --seed 1"),
    ran("conv -n 4", 100.0, status="failed", message="y is wrong", reproduce="mdriver conv -n 4 --seed 1", peer_ms=1.0),
    ran("conv -n 5", 0.5, calls=0, bytes=None, flops=None),
]
IN_ORDER = ["conv -n 4", "conv -n 3", "conv -n 0", "conv -n 2", "conv -n 2", "conv -n 1", "conv -n 5", "pool -n 1"]


def lines(records):
    return "".join(json.dumps({"format": 1, **record}) + "\n" for record in records)


def report(mdriver, records, format_name):
    result = mdriver(f"report - --format {format_name}", stdin=lines(records), encoding="utf-8")
    assert (result.code, result.err) == (0, "")
    return result.out


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text), quoting=csv.QUOTE_NONNUMERIC))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.rows, self.text, self._in_cell = [], [], [], "", False
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.rows[-1][-1] += data

    def column(self, heading):
        return [row[self.rows[0].index(heading)] for row in self.rows[1:]]


def rendered(markdown):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))


@pytest.fixture
def extra():
    pytest.importorskip("matplotlib")
    pytest.importorskip("jinja2")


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
    result = mdriver.env(PYTHONPROFILEIMPORTTIME=1)("report -", stdin=lines(MIXED))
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
    assert page.column("TFLOP/s")[3] == "0.000016"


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


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.jsonl", "cannot read absent.jsonl"),
        ("- -o out.md", "no whole record in stdin"),
        ("log.txt -o out.md", "log.txt:1: this is no record"),
        ("in.jsonl -o out.pdf", ".pdf names no format"),
        ("in.jsonl -o absent/out.md", "cannot write absent/out.md"),
        ("in.jsonl -o . --force", ". is a folder"),
        ("in.jsonl -o log.txt --format md", "log.txt exists; add --force"),
        ("in.jsonl -o soft.csv --force", "soft.csv is an input"),
        ("soft.csv -o hard.csv --force", "hard.csv is an input"),
    ],
)
def test_refusals_change_no_file(mdriver, tmp_path, arguments, cause):
    mdriver.write("log.txt", "MIOpenDriver conv")
    (tmp_path / "hard.csv").hardlink_to(mdriver.write("in.jsonl", lines(MIXED)))
    (tmp_path / "soft.csv").symlink_to("in.jsonl")
    before = {path: path.read_text() for path in tmp_path.iterdir()}
    mdriver(f"report {arguments}").assert_refused(2, cause)
    assert {path: path.read_text() for path in tmp_path.iterdir()} == before


def test_a_file_is_replaced_whole_or_not_at_all_and_through_a_link(mdriver, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    target = mdriver.write("kept/report", "old")
    target.chmod(0o600)
    (tmp_path / "link.CSV").symlink_to(target)
    line = "report - -o link.CSV --force"
    no_bytecode = mdriver.env(PYTHONDONTWRITEBYTECODE=1)
    no_bytecode(line, stdin=lines(MIXED), preexec_fn=small_disk).assert_refused(4, "cannot write", "too large")
    assert {path.name: path.read_text() for path in target.parent.iterdir()} == {"report": "old"}

    assert mdriver(line, stdin=lines(MIXED)).assert_passed().out == ""
    assert len(csv_rows(target.read_text())) == 8
    assert (tmp_path / "link.CSV").is_symlink() and target.stat().st_mode & 0o777 == 0o600


def test_streams_are_written_in_place(mdriver):
    summary, results = mdriver.write("summary", "earlier\n"), mdriver.write("in.jsonl", lines(MIXED))
    with summary.open("a") as appended:
        assert mdriver("report in.jsonl -o /dev/stdout", stdout=appended).code == 0
    assert summary.read_text().startswith("earlier\n# mdriver report\n")
    with results.open("a") as appended:
        assert "stdout is an input" in mdriver("report in.jsonl", stdout=appended).err
    mdriver("report in.jsonl -o /dev/full").assert_refused(4, "/dev/full: No space left")


def test_html_without_the_extra_says_how_to_get_it(mdriver, tmp_path):
    result = mdriver.without("matplotlib")("report - -o page.html", stdin=lines(MIXED))
    result.assert_refused(4, "pip install '.[report]'")
    assert not (tmp_path / "page.html").exists()


def hostile_records(texts):
    """All have failed but the first few, whose text goes into the plots."""
    fields = ("message", "reproduce", "solver", "source", "family", "pass", "op", "peer", "kernels")
    floor = {"floor_ms": 0.1, "floor_source": COPY_BOUND + HOSTILE[-1], "peer_ms": 1.0, "device": HOSTILE[4]}
    return [
        ran(text, 1.0, status="failed" if place >= len(HOSTILE) else "passed", **dict.fromkeys(fields, text), **floor)
        for place, text in enumerate([*HOSTILE, *HOSTILE, *texts])
    ]


def letters(text):
    """What must come through: all but white space, with what cannot be shown spelt out."""
    hidden = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
    return "".join(re.sub(hidden, lambda found: found[0].encode("unicode_escape").decode(), text).split())


def test_hostile_text_stays_text(mdriver):
    marks = st.sampled_from([*"=+-@\t\r\n |`\\<>[]()!*_~&#$\"',;", "```", "&lt;", "<b>", "]]>", "\udc80"])
    text = st.lists(marks | st.characters(codec="utf-8"), min_size=1, max_size=8).map("".join)

    @settings(max_examples=2)
    @given(st.lists(text, min_size=100, max_size=100))
    def check(texts):
        records = hostile_records(texts)
        commands = sorted(letters(record["command"]) for record in records)

        rows = csv_rows(report(mdriver, records, "csv"))
        cells = [cell for row in rows for cell in row.values() if isinstance(cell, str)]
        assert not any(cell.startswith(("\t", "\r")) or cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
        assert sorted(letters(row["command"]).lstrip("'") for row in rows) == sorted(c.lstrip("'") for c in commands)

        page = rendered(report(mdriver, records, "md"))
        assert " ".join(sorted(set(page.tags))) == "code h1 h2 li p pre strong table tbody td th thead tr ul"
        assert (page.tags.count("h1"), page.tags.count("h2"), page.tags.count("table")) == (1, 2, 1)
        assert sorted(map(letters, page.column("command"))) == commands
        assert set(page.column("ms")) == {"1.0000"}

        root = ElementTree.fromstring(report(mdriver, records, "junit"))
        assert len({case.get("name") for case in root.iter("testcase")}) == len(records)
        messages = sorted(letters(failure.get("message")) for failure in root.iter("failure"))
        assert messages == sorted(map(letters, [*HOSTILE, *texts]))

    check()


def test_hostile_text_stays_text_on_the_page(mdriver, extra):
    records = hostile_records([])
    records += [ran("instant", 0.0), ran("absurd", 5e-324, peer_ms=1e50, floor_ms=5e-324, floor_source=COPY_BOUND)]
    page = Page(report(mdriver, records, "html"))
    assert page.tags.count("script") == 1 and "img" not in page.tags
    assert not any(name.startswith("on") for name, _ in page.attributes)
    assert all(value.startswith(("#", "data:")) for name, value in page.attributes if name.endswith(("href", "src")))
    shown = set(map(letters, page.column("command")))
    assert all(letters(text) in shown for text in HOSTILE)
    assert f"{HOSTILE[-1]}, 60 TFLOP/s" in page.text


def dot_centres(svg):
    """By row; y grows downwards."""
    centres = {}
    for row, path in re.findall(r'<a xlink:href="#row-(\d+)"[^>]*>\s*<path d="([^"]*)"', svg):
        numbers = [float(number) for number in re.findall(r"[\d.]+", path)]
        centres[int(row)] = [(min(numbers[axis::2]) + max(numbers[axis::2])) / 2 for axis in (0, 1)]
    return centres


def test_the_plots_show_what_was_measured(mdriver, extra):
    older = {"floor_ms": 0.002, "floor_source": COPY_BOUND + "fp32 multiply-adds"}
    newer = {"floor_ms": 0.002, "floor_source": COPY_BOUND + "fp16 matrix products", "peak_tflop_per_s": 800.0}
    records = [
        ran("conv -n 1", 4.0, peer_ms=2.0, peer="PyTorch", **older),
        ran("conv -n 2", 2.0, peer_ms=2.0, flops=10**10, copy_gb_per_s=1500.0, **newer),
        ran("conv -n 3", 1.0, peer_ms=8.0, flops=5 * 10**10, **{"pass": "wrw"}),
        ran("conv -n 3", 1.5, peer_ms=8.0, solver="beaten", **{"pass": "wrw"}),
        ran("conv -n 4", 0.001, peer_ms=8.0, status="failed", message="y is wrong", reproduce="mdriver conv -n 4"),
    ]
    text = report(mdriver, records, "html")
    page = Page(text)
    expected = [
        "cuda, Big GPU (sm_90); kernels by mdriver",
        "y is wrong",
        "reproduce mdriver conv -n 4",
        "Where the time goes",
        "85.7% · 6 ms",
        "14.3% · 1 ms",
        "copy, 2,000 GB/s",
        "fp32 multiply-adds, 60 TFLOP/s",
        "fp16 matrix products, 800 TFLOP/s",
        "Faster than PyTorch in 1 of 3 passes",
    ]
    assert [words for words in expected if words not in page.text] == []
    assert page.text.index("y is wrong") < page.text.index("Where the time goes")

    _, roofline, peer = map(dot_centres, re.findall("<svg.*?</svg>", text, re.DOTALL))
    for dots, xs, ys in ((roofline, (500, 2500, 12500), (0.5, 5, 50)), (peer, (4, 2, 1), (0.5, 1, 8))):
        assert list(dots) == [2, 3, 4]
        for axis, values, direction in ((0, xs, 1), (1, ys, -1)):
            scales = [(dots[row][axis] - dots[2][axis]) / math.log(values[row - 2] / values[0]) for row in (3, 4)]
            assert scales[0] == pytest.approx(scales[1], rel=1e-3) and scales[0] * direction > 0


def test_one_record_without_a_home_floor_or_peer(mdriver, tmp_path, extra):
    mdriver.write("matplotlibrc", "text.usetex: True\nno such key")
    homeless = mdriver.env(HOME="/dev/null", MDRIVER_CACHE_DIR=None, XDG_CACHE_HOME=None, MPLBACKEND="absent")
    homeless("report - -o page.html", stdin=lines([ran("conv", 1.0, backend="cpu")])).assert_passed()
    page = Page((tmp_path / "page.html").read_text(encoding="utf-8"))
    for words in ("a processor's, not a GPU's", "--floor adds the measured roofs", "--peer adds this plot"):
        assert words in page.text
    assert page.attributes.count(("xlink:href", "#row-1")) == 1


PROBE = """
addEventListener("load", () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const heading = (name) => all("th").find((cell) => cell.textContent === name);
  const column = (name) => all("tbody tr").map((row) => row.cells[heading(name).cellIndex].textContent);
  const send = (element, type) => element.dispatchEvent(new MouseEvent(type, { bubbles: true, cancelable: true }));
  const filter = (value) => Object.assign(all("#filter")[0], { value }).dispatchEvent(new Event("input"));
  const seen = { atFirst: column("status") };
  send(all("#extent button")[0], "click");
  for (const order of ["descending", "ascending"]) {
    send(heading("ms").firstChild, "click");
    seen[order] = column("ms");
  }
  filter("CONV -n 3");
  seen.filtered = column("command");
  const dot = all("#peer svg a")[0];
  send(dot, "mouseover");
  seen.tip = all("#tip code")[0].textContent;
  send(dot, "click");
  seen.chosen = all("tr.chosen code")[0].textContent;
  seen.requests = performance.getEntriesByType("resource").map((entry) => entry.name);
  seen.title = document.title;
  document.body.replaceChildren(Object.assign(document.createElement("output"), { textContent: JSON.stringify(seen) }));
});
"""


@pytest.mark.thorough
def test_the_page_in_chromium(mdriver, tmp_path, extra):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    times = [0.25 * n for n in range(1, 1101)]
    records = [ran(f"conv -n {n}", time, peer_ms=1.0) for n, time in enumerate(times, start=1)]
    page = report(mdriver, [*records, *hostile_records([]), stopped("conv", "invalid", "no time")], "html")
    # The page's policy stays in force, and whatever it has to block shows on the console.
    allowed = base64.b64encode(hashlib.sha256(PROBE.encode()).digest()).decode()
    page = page.replace("script-src ", f"script-src 'sha256-{allowed}' ", 1) + f"<script>{PROBE}</script>"
    (tmp_path / "page.html").write_text(page, encoding="utf-8")

    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --enable-logging=stderr --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    command = [chromium, *flags.split(), f"--user-data-dir={tmp_path}/profile", (tmp_path / "page.html").as_uri()]
    browser = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", timeout=120, check=True)
    assert [line for line in browser.stderr.splitlines() if ":CONSOLE" in line] == []
    seen = json.loads(html.unescape(re.search("<output>(.*)</output>", browser.stdout)[1]))

    assert (seen["requests"], seen["title"]) == ([], "mdriver report: stdin")
    assert seen["atFirst"] == ["failed"] * len(HOSTILE) + ["invalid"] + ["passed"] * (499 - len(HOSTILE))
    ascending = [f"{time:.4f}" for time in sorted(times + [1.0] * 2 * len(HOSTILE))]
    assert (seen["ascending"], seen["descending"]) == ([*ascending, ""], [*reversed(ascending), ""])
    assert seen["filtered"] == ["conv -n 3"]
    assert seen["tip"] == seen["chosen"] == "conv -n 1100"
