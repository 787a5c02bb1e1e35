"""A sweep in each format."""

import pytest

from tests.report.records import HOSTILE, Page, csv_rows, ran, rendered, report, stopped


def at(rest, n, type_name, time_ms, **fields):
    sweep = {"command": rest, "point": {"n": str(n), "type": type_name}}
    return ran(f"{rest} {type_name} -n {n}", time_ms, sweep=sweep, **fields)


SWEEP = [
    *(at("conv", n, name, n * ms, calls=2) for n in (16, 2) for name, ms in (("fp32", 4.0), ("bf16", 1.0))),
    *(at("conv", n, "fp32", 5.0 * n, solver="slow", calls=2) for n in (16, 2)),
    *(
        ran(f"adam {name}", 3.0, sweep={"command": "adam", "point": {"type": name}, "unaffected_by": ["n"]})
        for name in ("fp32", "bf16")
    ),
    ran("of another run", 0.1),
    *(at("ctc", n, "fp32", 0.5) for n in (2, 16)),
    stopped("ctc bf16", "unsupported", "no bf16", sweep={"command": "ctc", "point": {"n": "2", "type": "bf16"}}),
]


def test_csv_has_a_column_for_each_axis(mdriver):
    rows = csv_rows(report(mdriver, SWEEP, "csv"))
    assert [(row["n"], row["type"], row["solver"]) for row in rows[:4]] == [
        (2, "fp32", "direct"),
        (2, "fp32", "slow"),
        (2, "bf16", "direct"),
        (16, "fp32", "direct"),
    ]
    hostile = ran("conv", 1.0, sweep={"point": {HOSTILE[0]: HOSTILE[0], "status": "x"}})
    (row,) = csv_rows(report(mdriver, [hostile], "csv"))
    assert (row[f"'{HOSTILE[0]}"], row["status"], row["status (varied)"]) == (f"'{HOSTILE[0]}", "passed", "x")


def test_markdown_has_the_totals_and_each_command_once(mdriver):
    rows = rendered(report(mdriver, SWEEP, "markdown")).rows
    assert rows[:5] == [
        ["n", "type", "total ms", "vs best"],
        ["2", "fp32", "19.000", "2.71"],
        ["2", "bf16", "7.000", "1.00"],
        ["16", "fp32", "131.000", "18.71"],
        ["16", "bf16", "35.000", "5.00"],
    ]
    assert [row[1] for row in rows[6:] if row[1]] == ["conv", "adam", "ctc", "of another run", "ctc"]


def test_the_page_plots_time_and_rate_with_a_line_for_each_solver(mdriver):
    pytest.importorskip("jinja2"), pytest.importorskip("matplotlib")
    hostile = [ran("odd", 0.1, solver=text, sweep={"command": text, "point": {"type": text}}) for text in HOSTILE[4:5]]
    text = report(mdriver, [*SWEEP[:6], *hostile, ran("slow", 376.65)], "html")
    time, rate = (Page(svg).text.split() for svg in text.split("<svg ")[1:3])
    assert {"2", "16", "n", "ms", "direct", "slow", "type=fp32", "type=bf16"} <= set(time) and "TFLOP/s" in rate
    assert Page(text).tags.count("script") == 1 and Page(text).column("TFLOP/s")[0] == "0.00531"
