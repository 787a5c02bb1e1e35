"""lrn's kernels on every kind of tiling."""

import pytest

from tests.ops.lrn.cases import CASES
from tests.support.cases import assert_random_lines_pass
from tests.support.lines import config_lines, in_every_type
from tests.support.tiers import thorough

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("wave", [32, thorough(64)])
def test_every_kind_of_tiling(mdriver, wave):
    lines = [
        "lrnfp16 -n 3 -c 5 -H 55 -W 55 -F 2",  # staged, in segments
        "lrnbfp16 -n 5 -c 9 -H 13 -W 13 -N 6 -K 0 -F 2",  # staged, in whole planes
        "lrn -n 1 -c 2 -H 70 -W 600 -N 4 -F 2",  # lines that span several waves
        "lrnfp16 -n 2 -c 100 -H 5 -W 5 -m cross -F 2",
        "lrnfp16 -n 3 -c 2 -H 2 -W 3 -N 9 -F 1",  # a window beyond the plane
    ]
    variants = [r["variant"] for r in mdriver.env(MDRIVER_CPU_WAVE=wave).assert_all_pass(lines, "-- -i 1 -~ 2")]
    assert variants[0]["segments"] and variants[0]["run"] < 55 and variants[1]["segments"]
    assert variants[2]["halo"] and not variants[2]["segments"]


@pytest.mark.thorough
@pytest.mark.parametrize("solver", ["direct", "torch"])
def test_the_other_solvers_pass_the_wider_list(with_torch, solver):
    with_torch.assert_every_pass(config_lines("lrn.txt"), f"--solver {solver} -- -i 1")


@pytest.mark.thorough
def test_the_probes_keep_a_steep_power_within_fp32(with_torch):
    line = "lrn -n 1 -c 19 -H 6 -W 70 -m cross -N 10 -A 0.001 -B 4 -K 1 -F 2"
    with_torch.assert_all_pass([line], "--solver torch -- -i 1")


@pytest.mark.gpu_only
def test_the_wider_list_every_variant_and_more_than_2_to_the_31_elements(mdriver):
    searched = in_every_type("lrn{} -n 8 -c 96 -H 27 -W 27 -& 4", "lrn{} -n 8 -c 96 -H 28 -W 28 -m cross -& 4")
    huge = "lrnbfp16 -n 7400 -c 96 -H 55 -W 55 -N 3 -F 1"
    mdriver.assert_every_pass([*config_lines("lrn.txt"), *searched, huge], "--threads 8 -- -i 1")


@pytest.mark.gpu_only
def test_many_random_problems(mdriver):
    assert_random_lines_pass(mdriver, CASES.random_lines, count=75, seed=9)
