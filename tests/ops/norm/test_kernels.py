"""The layer-norm family's kernels pass for every kind of row, at both wave widths."""

import itertools

import numpy as np
import pytest

from tests.support import injections
from tests.support.lines import config_lines
from tests.support.tiers import thorough

pytestmark = pytest.mark.gpu
QUICKLY = "--threads 5 -- -i 1"


@pytest.mark.gpu_only
@pytest.mark.parametrize("flags", ["--input 2148000x1001 -F 1", "--input 524289x4096 -F 2"])
def test_over_two_to_the_31_elements(mdriver, flags):
    record = mdriver.record(f"t5layernormbfp16 {flags} -i 1 --threads 4")
    assert record["status"] == "passed" and record["checks"][0]["elements"] > 2**31


@pytest.mark.thorough
@pytest.mark.parametrize("op", ["layernorm", "addlayernorm", "groupnorm"])
def test_the_wider_lists(mdriver, op):
    mdriver.assert_every_pass(config_lines(f"{op}.txt"), QUICKLY)


@pytest.mark.parametrize(("wave", "passes"), [(64, (1, 2)), thorough(64, (0,)), thorough(32, (0,))])
def test_every_kind_of_tiling(mdriver, wave, passes):
    lines = [
        "t5layernorm -X 300001x1",  # a ring of tiles
        "layernormbfp16 -X 50x1 -o 1 -m 1",  # a single part of a single column
        "t5layernormbfp16 -X 41x2560",  # a row over several waves
        "layernormfp16 -X 9x32776 -o 1 -m 1",  # a team that waits, with a short last slice
        "t5layernormfp16 -X 7x12001",  # a team on rows that begin anywhere in a vector
        "layernorm -X 3x50001 -o 1 -m 1 --solver solo",  # the same without waiting
        "t5layernorm -X 1x5000000",  # more blocks than a team may have
        "layernorm -N 3 -C 3 -H 9 -W 50 -L NHWC -m 1",  # strided rows, with few channels
        "layernormfp16 -N 2 -C 21 -H 40 -W 40 -L NHWC -o 2 -m 1",  # strided rows in teams
    ]
    lines = [f"{line} -F {bit}" for line, bit in zip(lines, itertools.cycle(passes))]
    variants = [r["variant"] for r in mdriver.env(MDRIVER_CPU_WAVE=wave).assert_every_pass(lines, f"{QUICKLY} -~ 2")]
    kinds = {(variant["staged"], variant["team"] > 1, variant["waits"]) for variant in variants}
    assert len(kinds) == 6 and any(variant["ahead"] > 1 for variant in variants)


def test_a_grid_beyond_hips_limit_loops_instead(mdriver):
    small_grids = mdriver.setting("mdriver.runtime.launch._THREADS_ALONG_AN_AXIS", 8192)
    (record,) = small_grids.assert_every_pass(["t5layernorm -X 500x1024 -F 1"], QUICKLY)
    assert record["variant"]["teams"] * record["variant"]["threads"] == 8192


def test_sums_down_many_rows_stay_short(mdriver):
    record = mdriver.record("t5layernorm -X 2000000x4 -F 2 -i 1 --threads 1")
    assert record["chain"] < 400 and record["checks"][-1]["rms"] < 1.5e-6


@pytest.mark.thorough
def test_a_search_keeps_a_winner_that_passes(mdriver):
    line = "t5layernormfp16 -X 40x600 -F 1 -i 1"
    searched, recalled = mdriver.record(f"{line} -& 3"), mdriver.record(line)
    assert searched["status"] == recalled["status"] == "passed"
    assert recalled["tuned"] and recalled["variant"] == searched["variant"]


def test_variance_stays_accurate_when_the_mean_is_large(mdriver):
    far_from_zero = mdriver.injecting(injections.move_x_far_from_zero, "norm.REFERENCE")
    lines = [f"layernorm -X 7x{length} -o 1 -F 1 --rms-limit 1" for length in (768, 30000)]
    for tensors in far_from_zero.dumps(lines, QUICKLY):
        x = tensors["x"].astype(np.float64)
        assert np.median(abs(x.mean(1)) / x.std(1)) > 1000
        np.testing.assert_allclose(tensors["rstd"], (x.var(1) + 1e-5) ** -0.5, rtol=5e-6)


def test_results_repeat_bit_for_bit_whatever_the_order_of_threads(mdriver):
    lines = ["layernormfp16 -X 9x32776 -o 1 -m 1 -F 2", "t5layernorm -X 9001x59 -F 2"]
    runs = (mdriver.env(MDRIVER_CPU_SHUFFLE=seed).dumps(lines, QUICKLY) for seed in (2, 3))
    for first, second in zip(*runs, strict=True):
        for name in first:
            np.testing.assert_array_equal(first[name], second[name])
