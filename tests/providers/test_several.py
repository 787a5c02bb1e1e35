"""`--solver A,B`, `--list-variants`, `--variant` and `--launch-times`."""

import json
import re
import shlex

import pytest

from tests.support import EXAMPLE
from tests.support.result import MS, read_records

RELU = "activ -n 1 -c 2 -H 9 -W 9 -i 2 --probes none"
CONV = "conv -n 1 -c 4 -H 6 -W 6 -k 4 -F 1 -i 1 --probes none"
MINE = f"bnormfp16 -n 4 -c 3 -H 5 -W 5 -m 1 -F 1 -s 1 -i 1 --probes none --solver {EXAMPLE}"
FUNCTIONS = "def right(x):\n    return x.clip(0)\ndef wrong(x):\n    return x"


def test_solvers_of_any_provider_are_verified_timed_and_ranked(mdriver):
    mdriver.write("f.py", FUNCTIONS)
    result = mdriver.without("torch")(f"{RELU} -F 1 --solver 'f.py:wrong, mdriver,f.py:right' --json r.jsonl --dump d")
    records = read_records(mdriver.folder / "r.jsonl")
    assert [(one["kernels"], one["status"]) for one in records] == [
        ("f.py", "failed"),
        ("mdriver", "passed"),
        ("f.py", "passed"),
    ]
    names = [rf"mdriver \({records[1]['solver']}\)", "f.py:right"]
    fast, slow = names if records[1]["time_ms"] <= records[2]["time_ms"] else reversed(names)
    result.assert_lines(
        "Device: .* kernels by f.py; .*",
        "Solver: fwd by f.py:wrong",
        "Device: .* kernels by mdriver; .*",
        "Ranking: fwd, by median time",
        rf"  1\. {fast} +{MS} ms  passed",
        rf"  2\. {slow} +{MS} ms  passed; \d+\.\d\d times the best time",
        rf"  3\. f.py:wrong +{MS} ms  FAILED",
    )
    assert result.code == 1 and records[0]["reproduce"].endswith("--solver f.py:wrong --probes none")
    assert len(list(mdriver.folder.glob("d/*/fwd.npz"))) == 3


def test_each_pass_has_its_ranking_and_a_batch_counts_its_best_once(mdriver):
    line = "pool --input 1x2x6x6 -i 1 --probes none"
    result = mdriver(f"{line} --solver direct,staged,direct").assert_passed()
    assert re.findall(r"Solver: (.*)|Ranking: (\w+)", result.out) == [
        pair for one in ("fwd", "bwd") for pair in ((f"{one} by direct", ""), (f"{one} by staged", ""), ("", one))
    ]
    mdriver.write("lines.txt", f"{line} -F 1")
    for resume in ("", "--resume"):
        table = mdriver(f"batch lines.txt --solver direct,staged --json r.jsonl {resume}")
        assert table.code == 0 and table.out.count("100.0%") == 1
        assert [record["solver"] for record in read_records(mdriver.folder / "r.jsonl")] == ["direct", "staged"]


def test_a_path_may_have_a_comma(mdriver):
    mdriver.write("a,b/f.py", FUNCTIONS)
    assert mdriver.without("torch").record(f"{RELU} -F 1 --solver a,b/f.py:right")["status"] == "passed"


@pytest.mark.gpu
def test_every_variant_is_listed_and_can_be_named(mdriver):
    result = mdriver(f"{MINE} --list-variants --json r.jsonl").assert_passed()
    (record,) = read_records(mdriver.folder / "r.jsonl")
    rows = [shlex.split(line) for line in result.lines if re.match(rf"  [* ] +{MS} ms", line)]
    times = [one["time_ms"] for one in record["variants"]]
    assert len(rows) == len(times) > 1 and times == sorted(times) and [row[0] == "*" for row in rows].index(True) == 0
    assert record["variant"] == record["variants"][0]["variant"] and not (mdriver.folder / "tuning.db").exists()
    texts = [*(row[-1] for row in rows[1:]), json.dumps(record["variant"])]
    named = mdriver.assert_all_pass([f"{MINE} --variant {shlex.quote(text)}" for text in texts])
    assert [one["variant"] for one in named] == [one["variant"] for one in [*record["variants"][1:], record]]
    assert {one["variant_source"] for one in named} == {"named"}


def test_a_search_that_is_listed_is_still_stored_if_the_policy_says_so(mdriver):
    searched = mdriver.record(f"{MINE} --list-variants --tuning_policy 3")
    assert (mdriver.record(MINE)["variant"], searched["tuned"]) == (searched["variant"], True)


def test_a_variant_chooses_among_the_solvers_of_find(mdriver):
    record = mdriver.record(f"{CONV} --variant tile=64x64,tf32=false")
    assert (record["solver"], record["variant"]) == ("implicit_gemm", {"tile": "64x64", "tf32": False})


def test_bad_lists_and_names_are_refused(mdriver):
    mdriver.assert_all_refused(
        {
            f"{CONV} --solver direct,": "lacks a name",
            f"{CONV} --solver direct,drect": "did you mean direct?",
            f"{CONV} --against direct,torch": "takes one solver",
            f"{CONV} --variant 64x64": "must be KEY=VALUE",
            f"{CONV} --variant '{{'": "must be KEY=VALUE",
            f"{CONV} --variant tile=1x9": "is no variant of",
            f"{CONV} --variant tiles=64x64": "did you mean tile?",
            f"{CONV} --variant tf32=false": "fits several variants of implicit_gemm",
            f"{CONV} --variant tile=64x64 --solver all": "names one plan",
            f"{CONV} --variant tile=64x64 --solver miopen": "chooses its own",
        }
    )


TWO_KERNELS = """
    #include <hip/hip_runtime.h>
    extern "C" __global__ void copy(const float* x, float* y) { y[blockIdx.x * 81 + threadIdx.x] = x[blockIdx.x * 81 + threadIdx.x]; }
    extern "C" __global__ void clip(float* y) { if (y[threadIdx.x] < 0) y[threadIdx.x] = 0; }
"""  # noqa: E501
IN_STEPS = """
    from mdriver import Kernel, Launch, Plan, Solver
    class Steps(Solver):
        op = "activ"
        def plan(self, problem, device):
            clip = Launch(Kernel("k.hip", "clip"), 1, 162, ["y"])
            return Plan([Launch(Kernel("k.hip", "copy"), 2, 81, ["x", "y"]), *[clip] * CLIPS])
"""


@pytest.mark.gpu
@pytest.mark.parametrize(("clips", "counts"), [(2, [1, 1, 1]), (130, [1, 130])])
def test_each_launch_has_its_time(mdriver, clips, counts):
    mdriver.write("k.hip", TWO_KERNELS)
    mdriver.write("k.py", IN_STEPS.replace("CLIPS", str(clips)))
    result = mdriver(f"{RELU} -F 1 --solver k.py --launch-times --json r.jsonl").assert_passed()
    result.assert_lines("Launches: fwd takes .*", rf"  1\. copy +{MS} ms +\d+%  2 x 81 threads", r"  2\. clip .*")
    ((launches),) = (record["launches"] for record in read_records(mdriver.folder / "r.jsonl"))
    assert [one["count"] for one in launches] == counts and all(one["time_ms"] > 0 for one in launches)


def test_a_peer_that_strays_is_a_crash_and_no_fault_of_the_solver(mdriver):
    mdriver.write("k.hip", TWO_KERNELS.replace("y[blockIdx.x * 81", "y[20000"))
    mdriver.write("k.py", IN_STEPS.replace("CLIPS", "0"))
    record = mdriver.record(f"{RELU} -F 1 --against k.py", code=4)
    assert (record["status"], record["damage"], record["checks"][0]["passed"]) == ("crashed", [], True)
    assert re.fullmatch(r"y: buffer overrun: .* by kernel copy, .*, while timing the peer", record["message"])
