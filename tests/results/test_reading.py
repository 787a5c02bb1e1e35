"""Result files as other programs save them, and the limits on them."""

import gzip
import json
import resource

import pytest

from mdriver.results.reading import parse_results
from tests.report.records import csv_rows, lines, ran
from tests.support import SMALL
from tests.support.result import read_records

RECORD = json.dumps({"format": 1, "command": "a", "status": "passed", "samples_ms": [1, 2, 3]}) + "\n"
BOM = "\N{BYTE ORDER MARK}"
SAVED = {
    "CRLF with blank lines and spaces": lambda a, b: f"\r\n{a}  \r\n\r\n{b}\t\r\n\r\n".encode(),
    "CR": lambda a, b: f"{a}\r{b}\r".encode(),
    "Ctrl-Z": lambda a, b: f"{a}\r\n{b}\r\n\x1a".encode(),
    "joined, with marks": lambda a, b: f"{BOM}{a}\r\n\x1a{BOM}{b}\x1a".encode(),
    "joined, without line ends": lambda a, b: f"{a}{b}".encode(),
    "UTF-16": lambda a, b: f"{a}\r\n{b}\r\n".encode("utf-16"),
    "joined, in UTF-16": lambda a, b: f"{a}\r\n".encode("utf-16") + f"{b}\r\n".encode("utf-16"),
    "gzip": lambda a, b: gzip.compress(f"{a}\n".encode()) + gzip.compress(b.encode()),
}


def test_a_file_reads_the_same_however_it_was_saved(mdriver, tmp_path):
    for name, save in SAVED.items():
        (tmp_path / name).write_bytes(save(*lines([ran(f"{name} 1", 2.0), ran(f"{name} 2", 1.0)]).splitlines()))
    result = mdriver("report --format csv " + " ".join(f"'{name}'" for name in SAVED))
    expected = {f"{name} {number}": ms for name in SAVED for number, ms in ((1, 2), (2, 1))}
    assert ({row["command"]: row["time_ms"] for row in csv_rows(result.out)}, result.err) == (expected, "")


@pytest.mark.parametrize(
    "name", [name if name == "UTF-16" else pytest.param(name, marks=pytest.mark.thorough) for name in SAVED]
)
def test_resuming_it_leaves_a_sound_file(mdriver, tmp_path, name):
    commands = ["reduceint8 -n 1", "reduceint8 -n 2", "reduceint8 -n 3"]
    stored = mdriver.batch(commands[:2]).out.splitlines()
    (path := tmp_path / "r.jsonl").write_bytes(SAVED[name](*stored))
    mdriver.write("list.txt", "\n".join(commands))
    assert "2 of this batch's records are kept" in mdriver("batch list.txt --json r.jsonl --resume").err
    assert all(record in path.read_text() for record in stored)
    rows = csv_rows(mdriver("report r.jsonl --format csv").out)
    assert [row["source"] for row in rows] == ["stdin:1", "stdin:2", "list.txt:3"]
    assert name.startswith(("joined", "CRLF")) or len(read_records(path)) == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(json.loads(RECORD), indent=2).encode(), "bad:1: this is no record but pretty-printed JSON"),
        (json.dumps([json.loads(RECORD)], indent=2).encode(), "bad:1: this is no record but a JSON array"),
        (f"[{RECORD.strip()}]".encode(), "bad:1: this is no record but a JSON array"),
        (RECORD.encode() + RECORD.encode("utf-16"), "in one encoding"),
        ((RECORD[:30] + RECORD).encode(), "bad:1: this record is damaged: it breaks off"),
        (RECORD.replace("}", ",}").encode(), "bad:1: this record is damaged at column"),
        (gzip.compress(RECORD.encode())[:-9], "cut-off gzip file"),
        (f'{RECORD[:-2]}, "variant": {"[" * 100_000}'.encode(), "nested too deeply"),
        (RECORD.replace("[1,", "[" + "1," * 2_000_000).encode(), "limit of 2,000,000 values"),
        (RECORD.replace("[1,", "[NaN,").encode(), "not finite"),
        (RECORD.replace('"a"', '"é"').encode("latin-1"), "bytes that are no text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named_and_left_alone(mdriver, tmp_path, content, cause):
    (tmp_path / "bad").write_bytes(content)
    mdriver("batch - --json bad --resume", stdin=SMALL).assert_refused(2, cause)
    assert (tmp_path / "bad").read_bytes() == content


def test_an_endless_line_is_refused(mdriver):
    mdriver("report /dev/zero").assert_refused(2, "/dev/zero:1: this is no record", "limit of 32 MiB")


@pytest.mark.parametrize(
    ("limit", "value", "text", "cause"),
    [
        ("MOST_LINES", 5, "\n" * 6, "limit of 5 lines"),
        ("MOST_RECORDS", 2, RECORD * 3, "limit of 2 records"),
        ("MOST_SAMPLES", 5, RECORD * 2, "limit of 5 samples"),
        ("LARGEST_FILE", 5, " " * 6, "GiB"),
    ],
    ids=["lines", "records", "samples", "bytes"],
)
def test_a_stream_has_limits(mdriver, limit, value, text, cause):
    mdriver.setting(f"mdriver.results.reading.{limit}", value)("report -", stdin=text).assert_refused(2, cause)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("text", "cause"),
    [("a", "limit of 32 MiB"), ("\n", "limit of 2,000,000 lines"), (RECORD, "limit of 500,000 records")],
    ids=["line", "blank lines", "records"],
)
def test_a_gzip_bomb_is_refused_in_little_memory(mdriver, tmp_path, text, cause):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (400 << 20,) * 2)

    (tmp_path / "bomb").write_bytes(gzip.compress(text.encode() * ((4 << 20) // len(text))) * 1024)
    mdriver.fresh("compare bomb bomb", preexec_fn=cap).assert_refused(2, cause)


@pytest.mark.thorough
def test_the_longest_record_that_mdriver_writes_is_read(mdriver):
    mdriver.write("long", lines([ran("conv", None, samples_ms=[1.2345678901234567e-05] * 1_000_000)]))
    assert csv_rows(mdriver("report long --format csv").out)[0]["time_ms"] == 1.2345678901234567e-05


@pytest.mark.parametrize("end", ["", " \r\n", "\0\0"])
def test_a_record_may_be_cut_short_anywhere(end):
    cut = RECORD.replace('"a"', r'"a}\u00e9", "versions": {}, "tuned": true, "time_ms": 1.5e-3').strip()
    for length in range(1, len(cut)):
        stored = parse_results([f"{RECORD}{cut[:length]}{end}".encode()], "file")
        assert (len(stored.records), stored.torn) == (1, "file:2")
