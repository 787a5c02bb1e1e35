"""The HTML page and its plots."""

import base64
import hashlib
import html
import importlib
import importlib.util
import json
import math
import os
import re
import shutil
import subprocess

import pytest

from tests.report.records import (
    COPY_BOUND,
    DIAGNOSED,
    HOSTILE,
    Page,
    assert_shows_the_diagnoses,
    hostile_records,
    letters,
    lines,
    ran,
    report,
    stopped,
)


@pytest.fixture(autouse=True)
def report_extra():
    if not all(map(importlib.util.find_spec, ("matplotlib", "jinja2"))):
        pytest.skip("the report extra is not installed")


def test_hostile_text_stays_text_on_the_page(mdriver):
    records = hostile_records([])
    records += [ran("instant", 0.0), ran("absurd", 5e-324, peer_ms=1e50, floor_ms=5e-324, floor_source=COPY_BOUND)]
    records += [ran("set", 9.0, environment={"MIOPEN_A": "<img>"}, status=status) for status in ("passed", "failed")]
    page = Page(report(mdriver, records, "html"))
    assert page.text.count("MIOPEN_A='<img>' set") == 4  # two rows, a failure and the costliest pass
    assert page.tags.count("script") == 1 and "img" not in page.tags
    assert not any(name.startswith("on") for name, _ in page.attributes)
    assert all(value.startswith(("#", "data:")) for name, value in page.attributes if name.endswith(("href", "src")))
    shown = set(map(letters, page.column("command")))
    assert all(letters(text) in shown for text in HOSTILE)
    assert f"{HOSTILE[-1]}, 60 TFLOP/s" in page.text


def test_the_page_shows_what_the_log_said(mdriver):
    assert_shows_the_diagnoses(Page(report(mdriver, DIAGNOSED[1:], "html")))


def dot_centres(svg):
    """By row; y grows downwards."""
    centres = {}
    for row, path in re.findall(r'<a xlink:href="#row-(\d+)"[^>]*>\s*<path d="([^"]*)"', svg):
        numbers = [float(number) for number in re.findall(r"[\d.]+", path)]
        centres[int(row)] = [(min(numbers[axis::2]) + max(numbers[axis::2])) / 2 for axis in (0, 1)]
    return centres


def test_the_plots_show_what_was_measured(mdriver):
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


def test_one_record_without_a_home_floor_or_peer(mdriver, tmp_path):
    mdriver.write("matplotlibrc", "text.usetex: True\nno such key")
    homeless = mdriver.fresh.env(HOME="/dev/null", MDRIVER_CACHE_DIR=None, XDG_CACHE_HOME=None, MPLBACKEND="absent")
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
def test_the_page_in_chromium(mdriver, tmp_path):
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
