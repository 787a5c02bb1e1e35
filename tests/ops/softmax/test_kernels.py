"""softmax's kernels on every kind of row."""

import pytest

from tests.ops.softmax.cases import CASES, rows
from tests.support.cases import assert_random_lines_pass
from tests.support.lines import config_lines, in_every_type
from tests.support.tiers import thorough

pytestmark = pytest.mark.gpu
QUICKLY = "--threads 5 -- -i 1"


@pytest.mark.parametrize("wave", [32, thorough(64)])
def test_every_kind_of_tiling(mdriver, wave):
    lines = [
        f"softmaxfp16 {rows(300, 10)} -F 1",  # staged
        f"softmaxbfp16 {rows(50, 259)} -B 1 -F 2",  # loose elements, and several rows in a wave
        f"softmaxfp16 {rows(9, 50257)} -F 1",  # the same in a team
        f"softmax {rows(3, 70001)} -F 1 --solver solo",
        "softmaxfp16 -n 3 -c 150 -H 6 -W 12 -a 2 -F 1",  # packs across rows
        "softmax -n 2 -c 3000 -H 2 -W 6 -F 1",  # the same in a team
        "softmaxfp16 -n 2 -c 9000 -H 2 -W 4 -F 2 --solver solo",
    ]
    variants = [r["variant"] for r in mdriver.env(MDRIVER_CPU_WAVE=wave).assert_all_pass(lines, f"{QUICKLY} -~ 2")]
    assert variants[0]["staged"] and all(v["loose"] for v in variants[1:4]) and all(v["vec"] > 1 for v in variants[4:])
    assert [(v["team"] > 1) + (not v["waits"]) for v in variants] == [0, 0, 1, 2, 0, 1, 2]


@pytest.mark.thorough
def test_pytorch_passes_the_wider_list(with_torch):
    with_torch.assert_every_pass(config_lines("softmax.txt"), "--solver torch -- -i 1")


@pytest.mark.gpu_only
def test_the_wider_list_every_variant_and_a_row_beyond_the_chip(mdriver):
    searched = in_every_type(f"softmax{{}} {rows(300, 50257)} -& 4", "softmax{} -n 8 -c 1000 -H 16 -W 16 -& 4")
    huge = [f"softmax {rows(2, 30_000_001)}", f"softmaxbfp16 {rows(42800, 50257)} -a 2 -F 2"]
    mdriver.assert_every_pass([*config_lines("softmax.txt"), *searched, *huge], "--threads 8 -- -i 1")


@pytest.mark.gpu_only
def test_many_random_problems(mdriver):
    assert_random_lines_pass(mdriver, CASES.random_lines, count=70, seed=9)
