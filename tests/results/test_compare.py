"""mdriver compare"""

import json
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdriver.harness.record import Method, Record
from mdriver.results.change import change_between
from tests.results.records import HELD, record
from tests.support import SAMPLES, SMALL


def compare(mdriver, old, new, options=""):
    for name, records in (("old", old), ("new", new)):
        mdriver.write(name, "".join(f"{json.dumps(one)}\n" for one in records))
    return mdriver(f"compare old new {options}")


def test_verdicts_come_from_the_samples(mdriver):
    outlier = record("outlier")
    outlier["samples_ms"][3] = 50.0
    cases = [
        (record("slow"), record("slow", 1.07, solver="solo"), "slower"),
        (record("fast"), record("fast", 0.5), "faster"),
        (record("small"), record("small", 1.03), "same"),
        (record("outlier", 1.001), outlier, "same"),
        (record("tiny", 0.004), record("tiny", 0.0043), "same"),
        (record("noisy", 1, 0.3), record("noisy", 1.08, 0.3), "unclear"),
        (record("once", count=1), record("once", 2, count=1), "unclear"),
        (record("twice", count=2), record("twice", 10, count=2), "slower"),
        (record("wrong"), record("wrong", 0.1, status="failed"), "broken"),
        (record("fixed", status="crashed"), record("fixed"), "mended"),
    ]
    old, new, verdicts = zip(*cases, strict=True)
    result = compare(mdriver, old, [*reversed(new), record("added", status="failed")])
    rows = {words[0]: words[2] for words in map(str.split, result.lines) if words[1:2] == ["fwd"]}
    assert rows == {**{one["command"]: verdict for one, verdict in zip(old, verdicts, strict=True)}, "added": "new"}
    mean = statistics.geometric_mean(statistics.median(b["samples_ms"]) / a["time_ms"] for a, b, _ in cases[:8])
    assert f"geometric mean of new time over old: {mean:.3f}" in result.out and "team -> solo" in result.out
    assert (result.code, result.lines[-3:]) == (
        1,
        ["FAILED: 2 slower", "FAILED: 1 no longer passing", "FAILED: 1 newly wrong or crashed"],
    )
    compare(mdriver, old[:2], new[:2], "--threshold 10%").assert_passed()


@pytest.mark.parametrize(
    ("new", "options"),
    [
        ([record("a")], ["missing"]),
        ([], ["missing", "no-match"]),
        ([record(name, 1.02, 0.3) for name in "ab"], ["unclear"]),
        (
            [record("a", device="B", status="unverified"), record("b", timing={**HELD, "cache": "cold"})],
            ["unverified", "other-device", "other-timing"],
        ),
    ],
)
def test_a_doubtful_comparison_is_not_green(mdriver, new, options):
    old, options = [record("a"), record("b")], [f"--allow-{option}" for option in options]
    result = compare(mdriver, old, new, " ".join(options[1:]))
    assert result.code == 1 and [line for line in result.lines if "FAILED" in line and options[0] in line]
    assert sum(line.startswith("allowed: ") for line in result.lines) == len(options) - 1
    compare(mdriver, old, new, " ".join(options)).assert_passed()


def test_each_solver_meets_itself(mdriver):
    old = [record("a", 1), record("a", 3, solver="solo")]
    assert "2 in all: 2 same" in compare(mdriver, old, old[::-1]).assert_passed().lines


def test_a_released_file_opens_and_a_torn_one_is_not_green(mdriver):
    sample = SAMPLES / "results-1.jsonl"
    assert "3 in all: 2 no result, 1 " in mdriver(f"compare {sample} {sample}").out
    mdriver.write("torn", sample.read_text() + '{"format": 1, "comm')
    result = mdriver(f"compare {sample} torn")
    assert (
        result.code == 1
        and "died as it wrote" in result.out
        and "torn:4: note: the last record is incomplete" in result.err
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SMALL, "bad:1: this is no record"),
        ('{"format": 1, "comm\n{}', "bad:1: this record is damaged"),
        (json.dumps(record("a", samples_ms=["1"])), "samples_ms[0]"),
        (json.dumps(record("a", format=2)), "newer mdriver"),
    ],
)
def test_a_file_that_holds_no_results(mdriver, text, cause):
    mdriver.write("bad", text)
    mdriver("compare bad bad").assert_refused(2, cause)


@settings(max_examples=60)
@given(st.lists(st.floats(0.001, 100), min_size=3, max_size=40), st.floats(0.5, 2), st.randoms())
def test_a_verdict_never_contradicts_the_medians(samples, factor, draw):
    def timed(times):
        return Record("", time_ms=statistics.median(times), samples_ms=times, timing=Method("host", "", "", False))

    scaled = draw.sample([factor * ms for ms in samples], len(samples))
    verdict, ratio, (low, high), _ = change_between(timed(samples), timed(scaled), 0.05)
    assert ratio == pytest.approx(factor) and low - 1e-9 <= ratio <= high + 1e-9
    assert verdict in ("unclear", "slower" if ratio > 1.05 else "faster" if ratio < 0.95 else "same")


def test_it_says_when_only_a_probe_that_the_baseline_never_ran_fails(mdriver):
    def probes(status):
        return {"range": {"status": status, "calls": 1, "sampled": False, "detail": ""}}

    old = [record("a"), record("b", probes=probes("passed")), record("c")]
    new = [*(record(name, status="failed", probes=probes("failed")) for name in "ab"), record("c", status="failed")]
    result = compare(mdriver, old, new)
    expected = "FAILED: 3 no longer passing, 1 of them only by a probe that the baseline never ran (range)"
    assert result.code == 1 and expected in result.lines and result.out.count("new probe range") == 1


def test_settings_tell_rows_apart(mdriver):
    def under(value, name, ms=1.0, **fields):
        return record(name, ms, environment={"MIOPEN_B": value, "MIOPEN_A": "0"}, **fields)

    cases = {
        "like": ([under("1", "like"), record("like", 3)], [record("like", 3, environment={}), under("1", "like")]),
        "other": ([under("1", "other")], [under("x y", "other")]),
        "lost": ([under("1", "lost")], [record("lost")]),
        "dropped": ([record("dropped")], [under("1", "dropped", 2)]),
        "either": ([record("either")], [under("1", "either"), under("2", "either")]),
        "twice": ([record("twice"), record("twice")], [under("1", "twice")]),
        "all": ([record("all"), record("all", 3, solver="s")], [under("1", "all", 3, solver="s"), under("1", "all")]),
    }
    result = compare(mdriver, *([one for case in cases.values() for one in case[side]] for side in (0, 1)))
    rows = [line.replace("MIOPEN_A=0 MIOPEN_B=", "").partition(" fwd ") for line in result.lines if " fwd " in line]
    assert sorted(f"{label.strip()}: {rest.split()[0]}" for label, _, rest in rows) == sorted(
        [
            *("1 like: same", "like: same", "1 other: missing", "'x y' other: new", "1 lost: missing", "lost: new"),
            *("1 dropped: slower", "either: missing", "1 either: new", "2 either: new"),
            *("twice: missing", "twice: missing", "1 twice: new", "1 all: same", "1 all: same"),
        ]
    )


def test_a_single_average_of_miopendriver_is_held_against_the_threshold(mdriver):
    def run(*times, count=1):
        return [record(f"c{at}", ms, count=count, timing={**HELD, "clock": "driver"}) for at, ms in enumerate(times)]

    result = compare(mdriver, run(1, 1, 1), run(1.03, 0.97, 1.049)).assert_passed()
    assert "3 in all: 3 same" in result.lines and "95% interval" not in result.out
    assert "in 3 of the rows, a single average from MIOpenDriver is held against the threshold" in result.out
    for count in (1, 2, 6):
        result = compare(mdriver, run(1, 1, 1), run(1.051, 0.949, 1.03, count=count))
        assert (result.code, result.lines[-2:]) == (1, ["3 in all: 1 slower, 1 faster, 1 same", "FAILED: 1 slower"])
