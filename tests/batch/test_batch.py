"""mdriver batch"""

import json
import os
import pty
import re
import signal
import statistics

import pytest

from mdriver.results.figures import fixed
from tests.support import SMALL
from tests.support.result import read_records

WRONG, CRASH, INVALID, UNSUPPORTED = (
    f"{SMALL} --rms-limit 0",
    "bnorm -n 99999 -c 99999 -H 999",
    "bnorm -n x",
    "reduceint8",
)


def test_carries_on_and_names_the_line(mdriver, tmp_path):
    (tmp_path / "list.txt").write_text("\n".join(["# header", INVALID, "", WRONG, UNSUPPORTED, CRASH, SMALL]))
    result = mdriver("batch list.txt --json r.jsonl")
    statuses = [(record["source"], record["status"]) for record in read_records(tmp_path / "r.jsonl")]
    expected = {2: "invalid", 4: "failed", 5: "unsupported", 6: "crashed", 7: "passed"}
    assert statuses == [(f"list.txt:{number}", status) for number, status in expected.items()]
    assert "list.txt:2: invalid: -n (--batchsize) must be a whole number" in result.err
    assert (
        "list.txt:4: FAILED: y: RMS figure" in result.err
        and "reproduce: MDRIVER_CPU_SHUFFLE=1 mdriver bnorm" in result.err
    )
    assert result.code == 1 and "FAILED" in result.out and "\x1b" not in result.out


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        ([UNSUPPORTED, INVALID, CRASH], 4),
        ([UNSUPPORTED, INVALID], 2),
        ([SMALL, UNSUPPORTED], 3),
        ([f"{SMALL} -V 0"], 0),
    ],
)
def test_exit_codes_rank(mdriver, lines, code):
    assert mdriver.batch(lines).code == code


def test_added_flags_win_and_options_reach_every_line(mdriver):
    lines = [f"{SMALL} -i 7", f"mdriver {SMALL} -b 1 --seed 4", f"./bin/MIOpenDriver {SMALL} '-&' 1 --solver solo"]
    records = mdriver.assert_all_pass(lines, "--seed 3 -- -i 2 -n 5")
    assert [(len(r["samples_ms"]), r["command"].split()[2], r["seed"]) for r in records] == [
        (2, "5", s) for s in (3, 4, 3)
    ]
    assert [record["solver"] for record in records] == ["team", "team", "solo"]


def test_a_line_cannot_write_files(mdriver, tmp_path):
    result = mdriver.batch([f"{SMALL} --dump d", f"{SMALL} --json f", "bnorm -n '4", f"{SMALL} > out"])
    assert [record["status"] for record in result.records] == ["invalid"] * 3 + ["passed"]
    assert "whole batch" in result.records[0]["message"] and not list(tmp_path.iterdir())


def test_comments(mdriver):
    lines = [
        "  # one",
        f"{SMALL} # -n 9",
        f"{SMALL}# -n 9",
        f"{SMALL} \\",
        "# -n 9 \\",
        "-b 1",
        "reduceint8 -# 2 '-#' 3 # two",
    ]
    *passed, lacking = mdriver.batch(lines).records
    assert [(record["status"], record["command"].split()[2]) for record in passed] == [("passed", "4")] * 2
    assert [(record["pass"], record["calls"]) for record in passed] == [("train", 2), ("bwd", 1)]
    assert (lacking["command"], lacking["status"]) == ("reduceint8 -# 2 '-#' 3", "unsupported")


def test_files_as_people_save_them(mdriver, tmp_path):
    text = "bnorm -n 4\N{NO-BREAK SPACE}-c 3 \\\r\n\t-H 6 -W 6 -m 1\r\n\r\n# na\xefve\r\n" + f"{SMALL} -b 1"
    for encoding in (encodings := ["utf-16", "utf-8", "utf-8-sig"]):
        (tmp_path / encoding).write_bytes(text.encode(encoding))
    records = mdriver(f"batch {' '.join(encodings)} --json -").assert_passed().records
    assert [(record["source"], record["calls"]) for record in records] == [("utf-16:1", 3), ("utf-16:5", 3)]


def test_equal_problems_run_once_and_are_ranked_by_cost(mdriver, tmp_path):
    conv = "conv -n 1 -c 16 -H 8 -W 8 -k 16 -S direct"
    lines = [
        f"2 {conv} -F 3 -V 0 -i 2",
        f"{conv} --forw 2 -t 1 -i 3",
        f"9000\t{SMALL}",
        f"{SMALL} --seed 2",
        "reduceint8",
    ]
    result = mdriver("batch - --json r.jsonl --allow-unsupported --top 3", stdin="\n".join(lines))
    forward, backward, *_ = records = read_records(tmp_path / "r.jsonl")
    assert [record["calls"] for record in records] == [2, 3, 9000, 1, 1]
    assert [(r["status"], len(r["samples_ms"])) for r in (forward, backward)] == [("unverified", 2), ("passed", 3)]
    costs = sorted(((r["calls"] * r["time_ms"], r) for r in records[:4]), key=lambda cost: -cost[0])
    rows = [line for line in result.lines if " -n " in line]
    for row, (total, record) in zip(rows, costs[:3], strict=True):
        assert row.startswith(record["command"]) and record["solver"] in row
        assert row.split()[-1] == record["source"]  # as two rows have one command
        assert row.split()[-3:-1] == [fixed(total, 4), f"{total / sum(total for total, _ in costs):.1%}"]
        if record["op"] == "conv":
            assert float(row.split()[-5]) == pytest.approx(record["flops"] / record["time_ms"] / 1e9, rel=0.01)
    assert (
        result.code == 0 and result.err.startswith("stdin:5: skipped: reduceint8") and "not shown: 2 more" in result.out
    )


def test_filters(mdriver):
    lines = ["reduceint8 -n 1", "reducefp8 -n 2", "CAInferint8 -n 2", "bnorm --batchsize 2 -c 3 -H 6 -W 6 -m 1"]
    assert [r["source"] for r in mdriver.batch(lines, "--op reduce,bnorm --match '-n [2-9]'").records] == [
        "stdin:2",
        "stdin:4",
    ]
    assert (
        mdriver.batch([*lines, "bnrom -n 2"], "--op CBAInfer --allow-unsupported").code == 2
    )  # it may have been wanted
    mdriver.batch(lines, "--op conv").assert_refused(2, "none of the 4 commands")
    mdriver.batch(lines, "--match (").assert_refused(2, "regular expression")


@pytest.mark.parametrize(
    ("content", "cause"), [(b"# nothing\n\n", "holds no command"), (b"\x7fELF\0\0", "not a text file")]
)
def test_a_file_without_commands(mdriver, tmp_path, content, cause):
    (tmp_path / "list.txt").write_bytes(content)
    mdriver("batch list.txt").assert_refused(2, "list.txt", cause)


def test_table_shows_users_text_as_it_is_and_never_wraps(mdriver):
    line = "bnorm [bold]x[/bold] :smile: " + "y" * 300
    assert any(row.startswith(line) for row in mdriver("batch -", stdin=line).lines)


def test_geometric_means(with_torch, tmp_path):
    lines = [SMALL, f"{SMALL} -n 9", f"{SMALL} -b 1", WRONG]
    result = with_torch("batch - --peer --floor --json r.jsonl -- -i 2", stdin="\n".join(lines))
    counted = read_records(tmp_path / "r.jsonl")[:3]
    rows, time, _, _, speed, _, share = next(line for line in result.lines if re.match(r"all +\d", line)).split()[1:]
    mean = {key: statistics.geometric_mean(r[key] for r in counted) for key in ("time_ms", "peer_ms", "floor_ms")}
    assert (rows, time) == ("3", fixed(mean["time_ms"], 4))
    assert (speed, share) == tuple(fixed(mean[key] / mean["time_ms"], 2, 2) for key in ("peer_ms", "floor_ms"))


def test_each_record_is_written_as_it_comes_and_ctrl_c_is_quiet(mdriver, tmp_path):
    (tmp_path / "list.txt").write_text(f"{SMALL}\n{SMALL} -b 1 -i 1000000\n")
    with mdriver.start("batch list.txt --json -") as process:
        assert json.loads(process.stdout.readline())["status"] == "passed"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60) == ("", "Error: interrupted\n")
    assert process.returncode == 130


def test_the_program_may_be_named_as_people_name_it(mdriver):
    programs = [r"C:\rocm\bin\MIOpenDriver.exe", "python3 -m mdriver", "MIOpenDriver:", ".venv/bin/mdriver"]
    (record,) = mdriver.batch([f"{program} {SMALL}" for program in programs]).assert_passed().records
    assert record["calls"] == len(programs)


def test_closed_stdin(mdriver):
    mdriver.fresh("batch -", preexec_fn=lambda: os.close(0)).assert_refused(2, "stdin")


def test_a_narrow_terminal_loses_no_figure(mdriver, tmp_path):
    reader, terminal = pty.openpty()
    mdriver.env(COLUMNS=60, TERM="xterm", NO_COLOR=1)("batch - --floor --json r.jsonl", stdin=SMALL, stdout=terminal)
    os.set_blocking(reader, False)
    lines = re.sub(r"\x1b\[[\d;]*m", "", os.read(reader, 1 << 16).decode()).splitlines()
    os.close(reader)
    os.close(terminal)
    (record,) = read_records(tmp_path / "r.jsonl")
    assert lines[0].split(maxsplit=2) == ["1", "passed", record["command"]]
    row = next(line.split() for line in lines if line.split()[:2] == ["1", "train"])
    assert fixed(record["time_ms"], 4) in row and row[-2] == fixed(record["floor_ms"] / record["time_ms"], 2, 2)
