"""Where a report is written, and what it never replaces."""

import pytest

from tests.report.records import MIXED, csv_rows, lines
from tests.support import injections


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
    target = mdriver.write("kept/report", "old")
    target.chmod(0o600)
    (tmp_path / "link.CSV").symlink_to(target)
    line = "report - -o link.CSV --force"
    small_disk = mdriver.setting("sys.dont_write_bytecode", True).injecting(injections.limit_file_size, 100)
    small_disk(line, stdin=lines(MIXED)).assert_refused(4, "cannot write", "too large")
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
