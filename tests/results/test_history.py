"""mdriver history"""

import json
import random
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdriver.results.history import change_points
from tests.report.records import HOSTILE, Page, letters, lines, ran, rendered
from tests.support import SAMPLES


def write_runs(mdriver, runs, dated=True):
    """Returns their files, whose names do not tell the order if the records do."""
    names = [f"run-{place * 7 % len(runs) if dated else place + 5}" for place in range(len(runs))]
    for place, (name, records) in enumerate(zip(names, runs, strict=True)):
        zone = timezone(timedelta(hours=place % 3 * 11 - 11))
        started = (datetime(2026, 1, 1, tzinfo=timezone.utc) + timedelta(hours=place)).astimezone(zone).isoformat()
        own = {"started": started, "tags": {"commit": f"c{place}"}} if dated else {}
        mdriver.write(name, lines({**own, **record} for record in records))
    return names


def history_of(mdriver, names, options=""):
    result = mdriver(f"history {' '.join(sorted(names))} --format json {options}")
    assert result.code == 0, result.err
    return json.loads(result.out)


def a_month():
    noise = random.Random(1)

    def night(run):
        def timed(name, factor=1.0, **fields):
            return ran(name, factor * noise.gauss(1, 0.01), **fields)

        yield timed("steady", 5 if run == 12 else 1)
        yield timed("solver", 1.5 if run >= 10 else 1, solver="slow" if run >= 10 else "quick")
        yield timed("version", 1.1 if run >= 20 else 1, versions={"miopen": "3.5" if run >= 20 else "3.4"})
        yield timed("device", 0.5 if run >= 5 else 1, device="New" if run >= 5 else "Old")
        yield timed(
            "hot", 1.2 if run >= 15 else 1, clocks={"core_mhz": 1500 if run >= 15 else 1980, "throttled": run >= 15}
        )
        yield timed("drifting", 1 + 0.15 * run / 29)
        yield timed("relapsed", 1 if run < 8 else 0.4 if run < 22 else 0.72)
        yield timed("wrong", 0.1, status="failed", message="y is wrong") if run >= 25 or run == 3 else timed("wrong")
        yield timed("flaky", status="crashed" if run in (6, 7) else "passed")
        yield from [timed("dropped")] * (run < 28)
        yield timed("lacking", status="unsupported")

    return [list(night(run)) for run in range(30)]


def test_it_names_the_run_of_each_step_and_failure_and_what_changed_with_it(mdriver):
    names = write_runs(mdriver, a_month())
    history = history_of(mdriver, names)
    assert [run["file"] for run in history["runs"]] == names
    found = {
        one["command"]: (
            one["state"],
            *((it["kind"], it["run"], it["last_run"], *it["changed"]) for it in one["findings"]),
        )
        for one in history["problems"]
    }
    assert list(found.items()) == [
        ("wrong", ("failing", ("failed", 3, 3), ("failed", 25, 29))),
        ("relapsed", ("slower", ("step", 8, 8), ("step", 22, 22))),
        ("solver", ("slower", ("step", 10, 10, "solver"))),
        ("hot", ("slower", ("step", 15, 15, "clock", "throttled"))),
        ("drifting", ("slower", ("drift", 0, 29))),
        ("version", ("slower", ("step", 20, 20, "miopen"))),
        ("flaky", ("recovered", ("failed", 6, 7))),
        ("device", ("faster", ("step", 5, 5, "device"))),
        ("steady", ("steady",)),
        ("dropped", ("steady",)),
        ("lacking", ("untimed",)),
    ]
    assert [one["ratio"] for one in history["problems"][1:6]] == pytest.approx([1.8, 1.5, 1.2, 1.15, 1.1], rel=0.02)
    mdriver(f"history {' '.join(names)} {names[0]}").assert_lines(
        rf"30 runs, from {names[0]} \(2026-01-01 00:00\) to .*",
        rf" +failed +since {names[25]} .* y is wrong *",
        rf"solver +fwd +slower +step +{names[10]} +2026-01-01 10:00 +commit=c10 +\+\d\d\.\d% .* solver quick -> slow *",
        rf"not in the latest run: dropped \(fwd, last in {names[27]}\)",
        "11 problems: 1 failing, 5 slower, 1 recovered, 1 faster, 2 steady, 1 untimed",
    )
    assert history_of(mdriver, names, "--threshold 30")["problems"][3]["findings"][0]["kind"] == "failed"


def test_rival_solvers_are_followed_apart(mdriver):
    runs = [
        [ran("conv", 1.0, solver="a"), ran("conv", 2.0 + (run > 2), solver="b")][:: (-1) ** run] for run in range(6)
    ]
    problems = history_of(mdriver, write_runs(mdriver, runs))["problems"]
    assert [(one["among"], one["times_ms"]) for one in problems] == [("b", [2] * 3 + [3] * 3), ("a", [1] * 6)]


def test_one_odd_night_does_not_split_a_problem(mdriver):
    runs = [[ran("conv", 1.0, solver="a") if run < 6 else ran("conv", 2.0, solver="b")] for run in range(12)]
    runs[2].append(ran("conv", 1.5, solver="c"))
    for run, records in enumerate(runs):
        rivals = [ran("gemm", 1.0, solver=name) for name in "ab"]
        records += [ran("gemm", None, status="crashed", solver=None)] if run == 3 else rivals
    problems = history_of(mdriver, write_runs(mdriver, runs[:11]))["problems"]
    assert [(one["among"], one["state"], one["findings"][0]["run"]) for one in problems] == [
        (None, "slower", 6),
        ("a", "recovered", 3),
        ("b", "recovered", 3),
    ]


def test_old_records_go_by_their_files_names(mdriver):
    names = write_runs(mdriver, [[ran("conv", 1.0 + (run >= 5))] for run in range(8)], dated=False)
    (problem,) = history_of(mdriver, names)["problems"]
    assert [finding["file"] for finding in problem["findings"]] == ["run-10"]
    mdriver.write("empty", "")
    result = mdriver(f"history {SAMPLES}/results-1.jsonl empty")
    assert result.code == 0 and "without a start time" in result.err and "empty: note" in result.err


def test_bad_input_is_refused(mdriver):
    mdriver.write("empty", ""), mdriver.write("undatable", lines([ran("conv", 1.0, started="last night")]))
    assert "there is no history" in mdriver("history empty").err
    mdriver("history undatable").assert_refused(2, "undatable", "'last night'")
    mdriver("history undatable -o out.csv").assert_refused(2, ".json, .md or .html")
    mdriver(f"history {' '.join(map(str, range(2001)))}").assert_refused(2, "at most 2,000 runs")


def test_the_page_has_a_trend_for_each_problem_and_text_stays_text(mdriver, tmp_path):
    pytest.importorskip("jinja2")

    def hostile(run):
        fields = {
            "solver": HOSTILE[4 + run % 2],
            "tags": {HOSTILE[4]: HOSTILE[5]},
            "status": "failed" if run else "passed",
        }
        return [ran(text, 1.0, message=text, **fields) for text in HOSTILE]

    names = write_runs(mdriver, [records + hostile(run) * (run < 2) for run, records in enumerate(a_month())])
    result = mdriver(f"history {' '.join(names)} -o page.html -o page.md")
    assert result.code == 0 and "\\x1b[31m" in result.out and "\x1b" not in result.out
    page, markdown = Page((tmp_path / "page.html").read_text()), rendered((tmp_path / "page.md").read_text())
    assert page.tags.count("svg") == len(page.rows) - 1 == 11 + len(HOSTILE) and page.tags.count("script") == 1
    assert [command for command in page.column("command") if command.isalpha()][:3] == ["wrong", "relapsed", "solver"]
    for shown in (page, markdown):
        assert not {"img", "a"} & set(shown.tags)
        assert set(map(letters, HOSTILE)) <= set(map(letters, shown.column("command")))


def fitted(times, changes=None):
    return change_points.fit(list(times), changes or [0] * len(times), change_points.usual_noise([times]), 0.04)


def test_steps_of_7_percent_are_placed_in_2_percent_of_noise_with_few_false_alarms():
    generator, histories, runs = np.random.default_rng(0), 5, np.arange(60)

    def fit(factors):
        return change_points.fit(list(factors * generator.normal(1, 0.02, 60)), [0] * 60, 0.02, 0.04)

    quiet = [fit(1) for _ in range(200 * histories)]
    assert sum(len(one.steps) + len(one.drifts) for one in quiet) < histories
    steps = generator.integers(2, 59, 500)
    assert np.mean([any(abs(s.end - at) <= 1 for s in fit(np.where(runs < at, 1, 1.07)).steps) for at in steps]) > 0.95


@pytest.mark.parametrize(
    ("times", "step"), [([1, 2], 1), ([1, 1, 2], 2), ([1, 1, 1, 1.79], 3), ([1, 1, 3, *[1] * 9, 2], 12)]
)
def test_a_short_history_shows_a_large_step(times, step):
    assert [one.end for one in fitted(times).steps] == [step]


@pytest.mark.parametrize("times", [[1, 2, 4, 8], [1, 1.1, 1.2, 1.3, 1.4]])
def test_a_steep_slope_is_no_noise(times):
    assert [drift[:2] for drift in fitted(times).drifts] == [(0, len(times) - 1)]


def test_a_step_goes_to_a_neighbouring_run_in_which_something_changed_if_the_times_allow():
    times, at_21 = [0.99, 1.01] * 10 + [1.038] + [1.06, 1.08] * 10, [0] * 21 + [1] + [0] * 19
    assert [fitted(times, changes).steps[0].end for changes in (None, at_21)] == [20, 21]
    assert fitted([1.0] * 20 + [2.0] * 21, at_21).steps[0].end == 20


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(5, 20), st.sampled_from([0.5, 0.8, 1.25, 3])), min_size=1, max_size=5))
def test_clean_steps_are_found_exactly(stretches):
    lengths, ratios = zip(*stretches, strict=True)
    fit = fitted(np.repeat(np.cumprod(ratios), lengths))
    assert [step.end for step in fit.steps] == list(np.cumsum(lengths)[:-1]) and not fit.drifts
    assert [step.after / step.before for step in fit.steps] == pytest.approx(ratios[1:])
