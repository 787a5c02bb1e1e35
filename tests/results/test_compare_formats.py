"""`compare` with several baselines, and the files that it writes."""

import json
from xml.etree import ElementTree

import pytest

from tests.report.records import HOSTILE, Page, letters, lines, rendered
from tests.results.records import record


def compare(mdriver, olds, new, options=""):
    for name, records in (*((f"old{place}", old) for place, old in enumerate(olds)), ("new", new)):
        mdriver.write(name, lines(records))
    return mdriver(f"compare {' '.join(f'old{place}' for place in range(len(olds)))} new {options}")


def test_earlier_runs_give_their_median_and_their_scatter(mdriver):
    cases = {
        "one bad night": ([1, 1.01, 3, 0.99, 1], 1.2, "slower"),
        "one lucky night": ([1, 1.01, 0.5, 0.99, 1], 1.0, "same"),
        "within their range": ([1, 1.3, 0.8, 1.2, 0.9], 1.25, "same"),
        "just beyond it": ([1, 1.3, 0.8, 1.2, 0.9], 1.33, "unclear"),
        "far beyond it": ([1, 1.3, 0.8, 1.2, 0.9], 1.5, "slower"),
    }
    olds = [[record(name, times[night]) for name, (times, *_) in cases.items()] for night in range(5)]
    olds[0] += [record("gone"), record("wrong")]
    olds[4] += [record("gone"), record("wrong", status="failed")]
    new = [*(record(name, ms) for name, (_, ms, _) in cases.items()), record("wrong", status="failed")]
    result = compare(mdriver, olds, new, "--format json")
    rows = json.loads(result.out)["rows"]
    expected = {**{name: verdict for name, (*_, verdict) in cases.items()}, "gone": "missing", "wrong": "broken"}
    assert sorted((row["command"], row["verdict"]) for row in rows) == sorted(expected.items())
    assert [row["ratio"] for row in rows if row["verdict"] == "slower"] == pytest.approx([1.5, 1.2])
    assert result.code == 1 and result.err.startswith("FAILED: 2 slower\n")


def test_one_bad_baseline_of_two_hides_no_slowdown(mdriver):
    assert "1 slower" in compare(mdriver, [[record("a")], [record("a", 2)]], [record("a", 1.95)]).out


def test_shards_make_one_baseline_and_the_new_run_is_none(mdriver):
    compare(mdriver, [[record("a")], [record("b")]], [record("b"), record("a")]).assert_passed()
    compare(mdriver, [[record("a")]], [record("a", 2)])
    result = mdriver("compare old0 new ./new")
    assert result.code == 1 and "left out of the baselines" in result.err
    assert "the devices differ" in compare(mdriver, [[record("a", device="B")], [record("a")]], [record("a")]).out


OLD = [record("slow"), record("same"), record("other"), record("gone"), record("checked")]
NEW = [record("slow", 1.79), record("same"), record("other", device="B"), record("checked", status="unverified")]


@pytest.mark.parametrize(
    ("options", "failing"),
    [
        ("", ["gone", "slow", "checked", "the"]),
        ("--allow-missing --allow-unverified --allow-other-device", ["slow"]),
        ("--allow-missing --allow-unverified --allow-other-device --threshold 90", []),
    ],
)
def test_junit_has_a_failure_for_each_reason_to_exit_1(mdriver, tmp_path, options, failing):
    result = compare(mdriver, [OLD], NEW, f"-o junit.xml -o out.json {options}")
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    failed = [case for case in suite.iter("testcase") if case.find("failure") is not None]
    assert [case.get("name").split()[0] for case in failed] == failing and suite.get("failures") == str(len(failing))
    assert all("+79.0%" in case[0].get("message") for case in failed if case.get("name") == "slow [fwd]")
    assert result.code == bool(failing) != json.loads((tmp_path / "out.json").read_text())["passed"]
    assert "5 in all" in result.out


def test_markdown_leads_with_what_changed_and_fits_a_comment(mdriver):
    many = [record(f"conv -n {n} {'-x 1 ' * 20}", count=6) for n in range(600)]
    text = compare(mdriver, [OLD + many], NEW + many, "--format md").out
    changed, _, same = text.partition("<details>")
    assert rendered(changed).column("command") == ["gone", "slow", "checked"] and "**Failed**: 1 slower" in changed
    assert "602 the same" in same and "Not shown: " in same and len(text) < 65_536


def test_text_stays_text_in_every_format(mdriver, tmp_path):
    pytest.importorskip("jinja2")
    old = [record(text, device=HOSTILE[5], solver=text) for text in HOSTILE]
    new = [record(text, status="failed", message=text, modules=[text], kernels=text) for text in HOSTILE]
    assert compare(mdriver, [old], new, "-o a.html -o a.md -o a.xml").code == 1
    page, markdown = Page((tmp_path / "a.html").read_text()), rendered((tmp_path / "a.md").read_text())
    assert page.tags.count("script") == 1 and not {"img", "a"} & {*page.tags, *markdown.tags}
    assert list(map(letters, markdown.column("command"))) == list(map(letters, HOSTILE))
    assert page.column("verdict") == ["broken"] * len(HOSTILE)
    assert len(list(ElementTree.parse(tmp_path / "a.xml").iter("failure"))) > len(HOSTILE)


def test_no_output_replaces_an_input_or_is_written_after_a_refusal(mdriver, tmp_path):
    compare(mdriver, [OLD], NEW, "-o a.md -o old0 --force").assert_refused(2, "is an input")
    compare(mdriver, [OLD], NEW, "-o a.md -o b.md --format html").assert_refused(2, "--format goes with one -o")
    assert not (tmp_path / "a.md").exists()
