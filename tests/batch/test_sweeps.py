"""--vary. The kernels are beside the point, so most sweeps are of one small activation."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdriver.batch.points import SweptLine
from mdriver.commands.lib.axes import read_axis
from mdriver.ops import find_op
from tests.support.result import read_records

QUICK = "-V 0 -i 1"
ACTIV = "activ -c 2 -F 1"


def points_of(records):
    return [tuple(record["sweep"]["point"].values()) for record in records]


def test_an_ops_table_has_a_column_for_each_axis_and_the_rest_once(mdriver, tmp_path):
    result = mdriver(f"{ACTIV} -n 9 -i 1 --probes none --vary batchsize=0:2 --vary H+W=1,2 --vary m=2 --json run.jsonl")
    assert result.code == 0 and result.err.count("skipped: -n (--batchsize) must be at least 1") == 2
    rows = [rf"fwd +{n} +{side} +stream +passed .*" for n in (1, 2) for side in (1, 2)]
    result.assert_lines(
        "activ -c 2 -F 1 -m 2", r"pass +batchsize +H\+W +solver .*", *rows, "6 in all: 2 skipped, 4 passed"
    )
    assert result.out.count("activ") == 1
    ran = [record["command"] for record in read_records(tmp_path / "run.jsonl") if record["status"] == "passed"]
    assert ran == [f"activ -n {n} -c 2 -H {side} -W {side} -m 2 -A 1 -B 1 -F 1" for n in (1, 2) for side in (1, 2)]


LOG = f"""
3 pool -W 1x2x3x3 -F 1
2 pool -n 1 -c 2 -H 3 -W 3 -F 1
4 pool -W 1x2x3x3,NHWC -F 1
7 {ACTIV} -n 1 -H 1 -W 1
1 ctc -n 1 -k 2 -l 1
"""


def test_a_log_gets_a_total_for_each_setting_over_the_same_problems(mdriver, tmp_path):
    result = mdriver(f"batch - --vary layout=nchw,NDHWC --vary type=fp32,bf16 --json run.jsonl -- {QUICK}", stdin=LOG)
    assert (result.code, result.err) == (0, "stdin:6: type=bf16: skipped: ctc has no bf16\n")
    records = read_records(tmp_path / "run.jsonl")
    assert [(record["op"], record["calls"]) for record in records] == [
        *[("pool", 9)] * 4,
        *[("activ", 7)] * 2,  # which has no layout
        ("ctc", 1),
        (None, 1),
    ]
    assert records[3]["command"].startswith("poolbfp16 --input 1x2x3x3,NHWC ")
    totals = [
        9 * pool["time_ms"] + 7 * activ["time_ms"] for pool, activ in zip(records, records[4:6] * 2, strict=False)
    ]
    shown = re.findall(r"^(?:NCHW|NDHWC) +(?:fp32|bf16) +([\d.]+) +([\d.]+)$", result.out, re.M)
    assert [float(ms) for ms, _ in shown] == pytest.approx(totals, rel=0.01)
    assert [float(ratio) for _, ratio in shown] == pytest.approx([ms / min(totals) for ms in totals], abs=0.01)
    assert "over the same 2 of 3 passes" in result.out and result.out.count("pool -W 1x2x3x3,{layout} -F 1") == 1


def test_lines_that_meet_at_one_point_keep_their_own_calls(mdriver):
    lines = ["2 softmax -n 1 -c 2 -H 1 -W 1 -F 1 -m 0", "3 softmax -n 1 -c 2 -H 1 -W 1 -F 1 -m 1"]
    records = mdriver.batch(lines, f"--vary H=1,2 -- {QUICK}").records
    assert [record["calls"] for record in records] == [2, 2, 3, 3]


def test_it_resumes_and_shards(mdriver, tmp_path):
    line = f"{ACTIV} -H 1 -W 1 {QUICK}"
    assert mdriver(f"{line} --vary n=0,1 --json run.jsonl").code == 0
    before = (tmp_path / "run.jsonl").read_text()
    result = mdriver(f"{line} -i 2 --vary n=0:2 --json run.jsonl --resume")
    assert result.code == 0 and "3 in all" in result.out
    records = read_records(tmp_path / "run.jsonl")
    assert sorted(points_of(records)) == [("0",), ("1",), ("2",)] and json.loads(before.splitlines()[1]) in records
    shards = [mdriver(f"{line} --vary n=0:2 --shard {part}/2 --json -") for part in (1, 2)]
    assert [(shard.code, points_of(shard.records)) for shard in shards] == [(0, [("0",), ("1",)]), (0, [("2",)])]


def test_resuming_with_other_axes_leaves_no_problem_twice(mdriver, tmp_path):
    for axis in ("n=1", "n=1,2"):
        assert mdriver(f"{ACTIV} -H 1 -W 1 {QUICK} --vary {axis} --json run.jsonl --resume").code == 0
    assert points_of(read_records(tmp_path / "run.jsonl")) == [("1",), ("2",)]


@pytest.mark.parametrize(
    ("line", "axis", "last_point"),
    [
        ("groupnormfp32 -n 2 -c 8 -H 5 -W 6 -g 2", "type=fp32,fp16", "groupnormfp16 -n 2 -c 8 -H 5 -W 6 -g 2 -D 0"),
        ("kthvalue -D 30x7 -k 20 -d 0", "batch=30,4", "kthvalue -D 4x7 -k 20 -d 0"),
        ("cat -1 4x8 -3 4x9 -d 1", "batch=6,10", "cat -1 10x8 -3 10x9 -d 1"),
        ("getitem -O 3x5 -D 5 -N 3x9 -3 1", "batch=6,10", "getitem -O 3x10 -D 10 -N 3x9 -3 1"),
        ("pool -W 2x1x4x4 -O 2x1x2x2,NHWC", "batch=6,10", "pool -W 10x1x4x4 -O 10x1x2x2,NHWC"),
    ],
)
def test_a_point_changes_only_what_its_axis_names(line, axis, last_point):
    swept = SweptLine(find_op(line.split()[0]), line.split(), (), [read_axis(axis)])
    assert swept.words_at(list(swept.points())[-1]) == last_point.split()


def test_a_line_of_a_command_file_may_sweep_but_not_one_of_a_log(mdriver):
    line = f"{ACTIV} -H 1 -W 1 -V 0 --vary n=1,2"
    records = mdriver.batch([line], "-- --vary i=1,3").records
    assert [(*point, len(one["samples_ms"])) for point, one in zip(points_of(records), records, strict=True)] == [
        (n, i, int(i)) for n in "12" for i in "13"
    ]
    (refused,) = mdriver.batch(["1 conv --vary C=cache"]).records
    assert refused["status"] == "invalid" and "never taken from a log" in refused["message"]


def test_a_point_beyond_the_devices_memory_is_skipped_and_one_that_finds_it_taken_is_not(mdriver):
    line = f"activ -c 1 -H 1024 -W 1024 -F 1 {QUICK} --vary n=1,100000000 --json -"
    result = mdriver(line)
    assert (result.code, [one["status"] for one in result.records]) == (0, ["unverified", "unsupported"])
    assert re.fullmatch(r"n=100000000: skipped: it needs 762.9 TiB of memory, and the device has .*iB\n", result.err)
    result = mdriver.setting("mdriver.base.machine.free_memory", int)(line)
    assert (result.code, [one["status"] for one in result.records]) == (4, ["crashed", "unsupported"])


def test_two_spellings_of_a_number_are_one_point(mdriver):
    result = mdriver(f"{ACTIV} -H 1 -W 1 -m 8 {QUICK} --vary n=2,02,+2 --vary A=0.5,.50,5e-1,1 --json -")
    assert points_of(result.records) == [("0.5",), ("1",)]
    mdriver(f"{ACTIV} --vary A=1e{'9' * 30}").assert_refused(2, "within the range of fp32")


def test_a_point_that_the_solver_cannot_run_is_skipped_and_a_bad_line_is_not(mdriver):
    result = mdriver(f"lrn -n 1 -c 1 -H 20 -W 1 -F 1 {QUICK} --solver sliding --vary N=3,17")
    assert result.code == 0 and "N=17: skipped" in result.err and "1 unverified, 1 skipped" in result.out
    assert mdriver("lrn -N 17 --solver sliding --vary n=1,2").code == 3
    result = mdriver.batch(["activ -c 0", f"{ACTIV} -H 1 -W 1 {QUICK}"], "--vary n=1,2")
    assert (result.code, [one["status"] for one in result.records]) == (2, ["invalid", "unverified", "unverified"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("conv --vary n", "NAME=VALUES"),
        ("conv --vary n=1,,2", "is empty"),
        ("conv --vary n=8:1", "ends below its start"),
        ("conv --vary n=0:8:x2", "never advances"),
        ("conv --vary n=1:8:/2", "no range"),
        ("conv --vary n=1,two", "must be a whole number, not 'two'"),
        ("conv --vary batchsiz=1,2", "did you mean batchsize?"),
        ("conv --vary type=fp61", "is no type"),
        ("conv --vary layout=NWHC", "none of the layouts"),
        ("conv --vary solver=a,b", "use --solver A,B"),
        ("conv --vary n=1,2 --vary batch=1,2", "the same flag"),
        ("conv --vary n=1,2 --bogus 1", "unknown flag --bogus"),
        ("conv -k 0 --vary n=1,2", "-k 0"),
        ("gemm --vary layout=NCHW,NHWC", "no layout to vary in gemm"),
        ("conv --vary n=1:999999999999", "limit of 10,000 points"),
        ("conv --vary n=1:1000 --vary k=1:1000", "1,000,000 points, and the limit is 10,000"),
        ("batch six.txt --vary n=1:10000", "60,000 commands, and the limit is 50,000"),
    ],
)
def test_a_bad_sweep_is_refused_before_it_starts(mdriver, tmp_path, line, cause):
    mdriver.write("six.txt", "\n".join(f"conv -k {k}" for k in range(1, 7)))
    mdriver(f"{line} --json run.jsonl").assert_refused(2, cause)
    assert not (tmp_path / "run.jsonl").exists()


@given(st.integers(1, 50), st.integers(0, 500), st.integers(2, 9))
def test_a_range_has_each_value_up_to_its_end(first, span, step):
    last = first + span
    added, multiplied = (list(map(int, read_axis(f"n={first}:{last}:{sign}{step}").values)) for sign in "+x")
    assert added == [value for value in range(first, last + 1) if (value - first) % step == 0]
    assert multiplied == [first * step**power for power in range(10) if first * step**power <= last]


def test_values_with_commas_are_parted_by_semicolons():
    assert read_axis("-D=4,8; 16,8").values == ("4,8", "16,8")
