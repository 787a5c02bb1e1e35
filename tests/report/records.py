"""Records to report on, and readers of the reports."""

import csv
import io
import json
import re
from html.parser import HTMLParser

from markdown_it import MarkdownIt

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
_WARNED = {"solvers": ["Naive", "Wino<2-3>"], "warnings": ["short", "slow"]}
DIAGNOSED = [
    ran("conv -n 1", 2.0, diagnosis=_WARNED, library_ms=1.5),
    ran("conv -n 1", 3.0, diagnosis=_WARNED, solver="rival"),
    ran("conv -n 2", 1.0, diagnosis={"solvers": ["Gemm"]}),
    stopped("rnn", "unsupported", "no rnn", diagnosis={"fault": "GPU Hang"}),
]


def lines(records):
    return "".join(json.dumps({"format": 1, **record}) + "\n" for record in records)


def report(mdriver, records, format_name):
    result = mdriver(f"report - --format {format_name}", stdin=lines(records))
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


def assert_shows_the_diagnoses(page):
    assert page.column("solver in log")[-3:] == ["Naive, Wino<2-3>", "Gemm", ""]
    assert re.findall("last command before.*|warning: .*|MIOpen chose.*", page.text) == [
        "last command before a GPU fault: GPU Hang",
        "MIOpen chose: Naive, Wino<2-3>",
        "warning: short",
        "warning: slow",
    ]


def hostile_records(texts):
    """All have failed but the first few, whose text goes into the plots."""
    fields = ("message", "reproduce", "solver", "source", "family", "pass", "op", "peer", "kernels")
    floor = {"floor_ms": 0.1, "floor_source": COPY_BOUND + HOSTILE[-1], "peer_ms": 1.0, "device": HOSTILE[4]}
    return [
        ran(text, 1.0, status="failed" if place >= len(HOSTILE) else "passed", **dict.fromkeys(fields, text), **floor)
        | {"diagnosis": {"solvers": [text], "warnings": [text], "fault": text}}
        for place, text in enumerate([*HOSTILE, *HOSTILE, *texts])
    ]


def letters(text):
    """What must come through: all but white space, with what cannot be shown spelt out."""
    hidden = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
    return "".join(re.sub(hidden, lambda found: found[0].encode("unicode_escape").decode(), text).split())
