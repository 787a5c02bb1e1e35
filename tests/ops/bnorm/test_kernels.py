"""The kernels pass for every flag and kind of shape, at both wave widths."""

import numpy as np
import pytest
from hypothesis import strategies as st

from mdriver.kernels.bnorm import styles
from tests.ops.bnorm.cases import PASSES, RANDOM_LINES, TYPES
from tests.support import ROOT, injections
from tests.support.cases import assert_random_lines_pass
from tests.support.tiers import in_turns, thorough

pytestmark = pytest.mark.gpu
QUICKLY = "--threads 5 -- -i 1"


@pytest.fixture
def as_on_a_gpu(mdriver):
    """Blocks of the size and shape that a GPU gets, in teams of up to five."""
    return mdriver.setting("mdriver.kernels.bnorm.styles._on_fibers", styles._on_gpu)


@pytest.mark.thorough
@pytest.mark.parametrize("wave", [32, 64])
def test_smoke_list(as_on_a_gpu, wave):
    result = as_on_a_gpu.env(MDRIVER_CPU_WAVE=wave)(f"batch {ROOT}/configs/smoke.txt {QUICKLY}")
    assert result.assert_passed().lines[-1] == "34 in all: 34 passed"


@pytest.mark.parametrize(("flags", "base"), in_turns(PASSES, TYPES))
def test_every_pass_mode_and_layout(mdriver, flags, base):
    shapes = ["-H 6 -W 4 -L NCHW", "-H 6 -W 4 -L NHWC", "-D 2 -H 3 -W 3 -L NCDHW", "-D 2 -H 3 -W 3 -L NDHWC"]
    # Each type meets the layouts in another turn, so that together they cover every combination.
    turn = TYPES.index(base) + PASSES.index(flags) // len(TYPES)
    lines = [f"{base} -n 6 -c 8 -m {mode} {flags} {shapes[(turn + mode) % len(shapes)]}" for mode in (0, 1)]
    mdriver.env(MDRIVER_CPU_WAVE=(32, 64)[turn % 2]).assert_all_pass(lines, QUICKLY)


@pytest.mark.parametrize(
    ("flags", "wave"),
    [
        thorough("-F 1 -s 1 -r 1", 32),
        ("-F 1 -s 1 -r 1", 64),
        ("-F 2 -r 1", 64),
        thorough("-b 1 -s 1", 64),
        ("-b 1", 32),
    ],
)
def test_every_kind_of_tiling(as_on_a_gpu, wave, flags):
    lines = [
        "bnormfp16 -n 16 -c 2 -H 128 -W 136",  # long planes: a team, several rounds
        "bnormfp16 -n 8 -c 3 -H 45 -W 45",  # ragged planes
        "bnormfp16 -n 3 -c 3 -H 45 -W 45",  # no vector divides the tensor
        "bnormbfp16 -n 24 -c 24 -H 7 -W 7",  # vectors that span two channels
        "bnorm -n 40 -c 72 -H 24 -W 24 -L NHWC",  # a part group; shared memory and a second read
        "bnormfp16 -n 8 -c 3 -H 45 -W 45 -L NHWC",  # folded rows
        "bnormfp16fp32 -n 5 -c 1 -H 100 -W 100",  # one channel
    ]
    driver = as_on_a_gpu.env(MDRIVER_CPU_WAVE=wave)
    variants = [r["variant"] for r in driver.assert_all_pass([f"{line} -m 1 {flags}" for line in lines], QUICKLY)]
    assert any(variant["fold"] > 1 for variant in variants) and any(variant["team"] > 1 for variant in variants)
    if driver.on_cpu and "-F 2" not in flags:
        assert any(variant["stashed"] for variant in variants)


@pytest.mark.parametrize(
    ("base", "flags", "wave"),
    [
        ("bnormfp16", "-b 1", 32),
        thorough("bnormbfp16", "-F 1 -s 1 -r 1", 64),
        thorough("bnorm", "-F 2 -r 1", 32),
        thorough("bnormfp16fp32", "-b 1 -s 1 -f 3", 64),
    ],
)
def test_odd_channel_counts_keep_wide_accesses(as_on_a_gpu, base, flags, wave):
    shapes = [
        "-n 3 -c 131 -H 13 -W 11 -m 1 -L NHWC",  # the tensor ends within a vector
        "-n 5 -c 23 -H 5 -W 9 -m 0",  # too few rows to fold whole sectors; a part group
    ]
    driver = as_on_a_gpu.env(MDRIVER_CPU_WAVE=wave)
    records = driver.assert_all_pass(
        [f"{base} {shape} {flags}" for shape in shapes], "--threads 12 -- -i 1 --gpubuffer_check 2"
    )
    assert [(r["variant"]["vec"] >= 2, r["variant"]["spread"]) for r in records] == [(True, True), (True, False)]


@pytest.mark.parametrize("count", [thorough(6), pytest.param(16, marks=pytest.mark.gpu_only)])
def test_random_problems_with_odd_rows(as_on_a_gpu, count):
    lines = st.builds(
        "{} -n {} -c {} -H {} -W 7 -m 1 -L {} {}".format,
        *(st.sampled_from(TYPES), st.integers(2, 9), st.integers(33, 300).filter(lambda channels: channels % 16)),
        *(st.integers(1, 19), st.sampled_from(["NHWC", "NHWC", "NCHW"]), st.sampled_from(PASSES)),
    )
    assert_random_lines_pass(as_on_a_gpu, lines, count, seed=9, options="--threads 12")


@pytest.mark.parametrize("flags", ["-F 1 -r 1", thorough("-F 2 -r 1"), thorough("-b 1")])
def test_a_grid_beyond_hips_limit_is_launched_in_parts(as_on_a_gpu, flags):
    small_grids = as_on_a_gpu.setting("mdriver.runtime.launch._THREADS_ALONG_AN_AXIS", 8192)
    (record,) = small_grids.assert_all_pass([f"bnorm -n 20 -c 20 -H 40 -W 40 -m 1 {flags}"], QUICKLY)
    assert 20 * record["variant"]["team"] * record["variant"]["threads"] > 8192


@pytest.mark.thorough
def test_extreme_activation_parameters_fail_no_honest_result(mdriver):
    activations = ["-f 6", "-f 6 -z 0.3", "-f 6 -z -1", "-f 6 -x 3 -z 9", "-f 2 -x 1e-4", "-f 2 -y 0", "-f 7 -x -1"]
    activations += ["-f 10", "-f 10 -x 0.3 -y 0.3001", "-f 10 -x 2 -y 1", "-f 9 -x 100", "-f 2 -x 1e4", "-f 6 -z 25"]
    lines = [
        f"{base} -n 16 -c 8 -m 1 {act} {flags}" for base in TYPES[:3] for act in activations for flags in ("", "-b 1")
    ]
    mdriver.assert_all_pass(lines, QUICKLY)


@pytest.mark.thorough
def test_lines_from_the_field(mdriver):
    lines = [
        "bnorm -n 64 -c 512 -H 1 -W 1 -m 0 --forw 1 -b 0 -r 1",
        "bnormfp16 -n 38 -c 32 -H 160 -W 160 -m 1 --forw 0 -b 1 -r 1 -V 1",
        "bnorm -n 1 -c 2 -D 128 -H 128 -W 128 -m 1 --forw 1 -b 0 -r 1",
        "bnorm -n 5 -c 33 -H 27 -W 1 -m 1 --forw 2 -b 0 -s 1",
        "bnorm -n 8 -c 8 -H 12 -W 12 -D 12 -m 1 --forw 0 -b 1 -s 1 -r 1 --layout NDHWC",
        "bnormbfp16 -n 2 -c 12 -H 9 -W 11 -f 3 -x 0 -y 0 -z 0 -m 1 -I 0 --forw 1 -b 0 -r 1 -s 1 --layout NHWC",
        "bnorm -n 1 -c 5 -H 1 -W 1 -m 1 -F 2 -r 1",
    ]
    records = mdriver.assert_all_pass(lines, "-- -i 1")
    assert all(check["rms_widened"] is None for check in records[1]["checks"] + records[2]["checks"][2:])


def test_variance_stays_accurate_when_the_mean_is_large(mdriver):
    far_from_zero = mdriver.injecting(injections.move_x_far_from_zero, "bnorm.REFERENCE")
    line = "bnorm -n 32 -c 6 -H 32 -W 32 -m 1 -s 1 --rms-limit 1"
    for tensors in far_from_zero.dumps([line, f"{line} -L NHWC"], QUICKLY):
        x = tensors["x"].astype(np.float64)
        assert np.median(abs(x.mean((0, 2, 3))) / x.std((0, 2, 3))) > 1000
        np.testing.assert_allclose(tensors["saved_inv"].ravel(), (x.var((0, 2, 3)) + 1e-3) ** -0.5, rtol=5e-6)


def test_results_repeat_bit_for_bit_whatever_the_order_of_threads(mdriver):
    lines = ["bnorm -n 16 -c 2 -H 64 -W 64 -m 1 -b 1"]
    (first,), (second,) = (mdriver.env(MDRIVER_CPU_SHUFFLE=seed).dumps(lines, QUICKLY) for seed in (2, 3))
    for name in first:
        np.testing.assert_array_equal(first[name], second[name])


@pytest.mark.gpu_only
@pytest.mark.parametrize("flags", ["-n 4097 -c 2 -H 512 -W 512 -F 1 -s 1", "-n 2049 -c 64 -H 128 -W 128 -L NHWC -b 1"])
def test_over_two_to_the_31_elements(mdriver, flags):
    record = mdriver.record(f"bnormfp16 {flags} -m 1 -i 1")
    assert record["status"] == "passed" and max(check["elements"] for check in record["checks"]) > 2**31


@pytest.mark.thorough
def test_random_problems_as_on_a_gpu(as_on_a_gpu):
    assert_random_lines_pass(as_on_a_gpu.env(MDRIVER_CPU_WAVE=32), RANDOM_LINES, count=14, seed=9)
