"""How a convolution's solver is chosen: Find, immediate mode, and the original's variables."""

import re

import pytest

from tests.ops.conv.problems import SOLVERS
from tests.support import injections

LINE = "conv -n 2 -c 4 -H 9 -W 8 -k 4 -g 4 -F 1 -i 1"
SPLIT = "conv -n 16 -c 2 -H 40 -W 40 -k 4 -F 4 -i 1"  # its implicit GEMM needs a workspace


def listed(record, field="name"):
    return [solution[field] for solution in record["solutions"]]


def source(record):
    (only,) = set(listed(record, "time_source"))
    return only


def test_a_newcomer_on_cpu_waits_for_no_search(mdriver, tmp_path):
    record = mdriver.record(LINE)
    assert (source(record), record["host"]["searching_ms"]) == ("estimate", 0) and not list(tmp_path.iterdir())


def test_a_gpu_searches_by_default(hip):
    assert [source(hip.record(LINE)) for _ in range(2)] == ["timed", "database"]


@pytest.mark.gpu
def test_find_times_ranks_and_remembers(mdriver):
    first, again, immediate = (mdriver.record(f"{LINE} -S {how}") for how in (-1, -1, 0))
    assert sorted(listed(first)) == sorted(SOLVERS) and listed(first, "time_ms") == sorted(listed(first, "time_ms"))
    assert first["solver"] == listed(first)[0] and source(first) == "timed"
    assert first["host"]["searching_ms"] > 0 and first["host"]["compiling_ms"] > 0
    for record in (again, immediate):
        assert (source(record), record["host"]["searching_ms"], record["solver"]) == ("database", 0, first["solver"])
        assert listed(record, "time_ms") == listed(first, "time_ms")
    assert source(mdriver.record(f"{LINE} -S 0 -n 3")) == "estimate"
    assert source(mdriver.env(MIOPEN_FIND_MODE="normal").record(LINE)) == "timed"
    assert source(mdriver.env(MIOPEN_FIND_ENFORCE="DB_CLEAN").record(LINE)) == "estimate"
    assert source(mdriver.env(MIOPEN_FIND_MODE="FAST").record(f"{LINE} -S -1")) == "estimate"


def test_the_fastest_wins_whatever_the_estimates_say(mdriver):
    handicapped = mdriver.injecting(injections.handicap_in_races, injections.by_length_of_variant)
    assert mdriver.record(LINE)["solver"] != "direct" == handicapped.record(f"{LINE} -S -1")["solver"]


@pytest.mark.gpu
@pytest.mark.thorough
def test_an_exhaustive_search_is_used_afterwards(mdriver):
    searched, later = mdriver.record(f"{LINE} -s 1"), mdriver.record(f"{LINE} -S 0")
    tried = sorted(int(count) for count in re.findall(r"fastest of (\d+) variants", " ".join(searched["notes"])))
    assert len(tried) == 3 and tried[0] == 1 < tried[1] and searched["tuned"] and later["tuned"]
    assert (later["solver"], later["variant"], source(later)) == (searched["solver"], searched["variant"], "database")


def test_a_wrong_winner_is_not_remembered(mdriver, tmp_path):
    faulty = mdriver.planted(("lib/tiles/sum.h", "return math::fma(a, b, sum);", "return a * b;"))
    assert faulty.record(f"{LINE} -S -1", code=1)["status"] == "failed" and not (tmp_path / "tuning.db").exists()


def test_nor_is_one_that_was_not_verified(mdriver, tmp_path):
    assert source(mdriver.record(f"{LINE} -S -1 -V 0")) == "timed" and not (tmp_path / "tuning.db").exists()


@pytest.mark.thorough
@pytest.mark.parametrize("fault", ["offset, 2 * sum", "offset + 20000 * (sum != sum), sum"], ids=["wrong", "strays"])
def test_a_search_keeps_no_wrong_variant_of_a_solver_that_lost(mdriver, fault):
    faulty = mdriver.planted(("conv/direct.hip", "result.write(offset, sum);", f"result.write({fault});"))
    faulty = faulty.injecting(injections.handicap_in_races, injections.if_alone)
    fenced = f"{LINE} --gpubuffer_check 2"
    searched = faulty.env(MIOPEN_DEBUG_FIND_ONLY_SOLVER="direct;depthwise").record(f"{fenced} -s 1")
    assert searched["solver"] == "depthwise" and "gives a wrong result and was not kept" in searched["notes"][-1]
    assert faulty.record(f"{LINE} -S depthwise")["tuned"] and not faulty.record(f"{fenced} -S direct", code=1)["tuned"]


def test_find_runs_without_a_database_and_spares_a_damaged_one(mdriver):
    database = mdriver.write("tuning.db", "not a database, but long enough to be taken for one " * 9)
    before, record = database.read_bytes(), mdriver.record(f"{LINE} -S -1")
    assert source(record) == "timed" and "tuning.db" in record["notes"][0]
    mdriver(f"{LINE} -s 1").assert_refused(2, "tuning.db")
    assert database.read_bytes() == before


@pytest.mark.parametrize(("given", "ran"), [("0", None), ("1002", "1002/implicit_gemm"), ("direct", "1001/direct")])
def test_immediate_mode_lists_and_runs(mdriver, tmp_path, given, ran):
    out = mdriver(f"{LINE} -S {given} -t 1").assert_passed().out
    rows = re.findall(r"^- id: (\d+) algo: (\d), time: [\d.]+ ms, ws: \d+, name: (\w+)$", out, re.MULTILINE)
    assert "Forward Conv solutions available: 3\n" in out and "searching 0.0 ms" in out
    assert sorted(rows) == [("1001", "1", "direct"), ("1002", "5", "implicit_gemm"), ("1003", "1", "depthwise")]
    assert f"Solution: {ran or '/'.join(rows[0][::2])}\n" in out and not list(tmp_path.iterdir())


def test_all_solvers_are_verified_and_ranked(mdriver):
    result = mdriver(f"{LINE} -F 3 --solver all").assert_passed()
    assert result.out.count("Verifies OK") == 6
    for name in ("fwd", "bwd"):
        start = result.lines.index(f"Ranking: {name}, by median time") + 1
        places, solvers, times, _, verdicts = zip(*map(str.split, result.lines[start : start + 3]), strict=True)
        assert places == ("1.", "2.", "3.") and set(solvers) == set(SOLVERS) and set(verdicts) == {"passed"}
        assert list(times) == sorted(times, key=float)


@pytest.mark.parametrize(
    ("variable", "value", "left"),
    [
        ("MIOPEN_DEBUG_FIND_ONLY_SOLVER", "1001", "direct"),
        ("MIOPEN_DEBUG_FIND_ONLY_SOLVER", "depthwise", "depthwise"),
        ("MIOPEN_DEBUG_FIND_ONLY_SOLVER", "GemmFwdRest;1002;direct", "direct implicit_gemm"),
    ],
)
def test_variables_narrow_the_choice(mdriver, variable, value, left):
    assert sorted(listed(mdriver.env(**{variable: value}).record(LINE))) == left.split()


def test_variables_that_leave_no_solver(mdriver):
    none = mdriver.env(MIOPEN_DEBUG_FIND_ONLY_SOLVER="winograd")
    result = none(f"{LINE} -S 0").assert_refused(3, "MIOPEN_DEBUG_FIND_ONLY_SOLVER rules it out")
    assert "Forward Conv solutions available: 0" in result.lines
    assert "Warning: Solution id (1001) is not reported" in none(f"{LINE} -S 1001").assert_passed().out


def test_a_workspace_limit(mdriver):
    needed = max(listed(mdriver.record(SPLIT), "workspace"))
    for adjust, count in ((needed, 2), (needed - 1, 1), (2, 1), (1, 1)):
        assert len(listed(mdriver.env(MIOPEN_DRIVER_CONV_WORKSPACE_SIZE_ADJUST=adjust).record(SPLIT))) == count


OWN_SOLVER = """
    from ctypes import c_int
    from mdriver import Kernel, Launch, Plan, Solver

    class Pointwise(Solver):
        op = "conv"

        def refusal(self, p, device):
            plain = (p.transposed, p.tf32, any(p.casts), p.groups, p.vector, p.alpha, p.beta) == (0, 0, 0, 1, 1, 1, 0)
            pointwise = all((a.filter, a.pad, a.stride, a.dilation, a.output_pad) == (1, 0, 1, 1, 0) for a in p.axes)
            fits = (p.base_arg, p.pass_name, p.layouts) == ("conv", "fwd", ("NHWC",) * 3)
            return None if plain and pointwise and fits else "it is a plain matrix product"

        def plan(self, p, device):
            pixels = p.batch * p.axes[0].size * p.axes[1].size
            arguments = ["x", "w", "y", c_int(p.in_channels)]
            return Plan([Launch(Kernel("k.hip", "product"), pixels, p.out_channels, arguments)])
"""
OWN_KERNEL = """
    #include <hip/hip_runtime.h>
    extern "C" __global__ void product(const float* x, const float* w, float* y, int channels) {
        float sum = 0;
        for (int c = 0; c < channels; ++c) sum += x[blockIdx.x * channels + c] * w[threadIdx.x * channels + c];
        y[blockIdx.x * blockDim.x + threadIdx.x] = sum;
    }
"""


def test_a_users_own_solver(mdriver):
    mdriver.write("own.py", OWN_SOLVER), mdriver.write("k.hip", OWN_KERNEL)
    line = "conv -n 2 -c 5 -H 3 -W 4 -k 7 -y 1 -x 1 -I NHWC -f NHWC -O NHWC -F 1 -t 1 --solver own.py"
    assert "MIOpen Forward Conv. Algorithm: -1, Solution: 0/own" in mdriver(line).assert_passed().lines
    mdriver(f"{line} -u 2").assert_refused(3, "a plain matrix product")
