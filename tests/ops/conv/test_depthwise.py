"""The sliding kernels of the depthwise solver."""

import random

import numpy as np
import pytest

from tests.ops.conv import injections as conv_injections
from tests.ops.conv.problems import CHANNELS_LAST


def preferring(mdriver, key):
    return mdriver.injecting(conv_injections.rank_depthwise_styles, key)


QUICKLY = "--solver depthwise -- -i 1"


def layer(base, images, channels, height, width, taps, stride, flags=""):
    shape = f"-n {images} -c {channels} -k {channels} -g {channels} -H {height} -W {width}"
    return f"{base} {shape} -y {taps} -x {taps} -p {taps // 2} -q {taps // 2} -u {stride} -v {stride} {flags}"


@pytest.mark.gpu
def test_streamed_in_both_layouts(mdriver):
    lines = [
        layer("convfp16", 3, 44, 13, 11, 3, 1, CHANNELS_LAST),
        layer("convbfp16", 2, 70, 12, 9, 5, 2, f"{CHANNELS_LAST} --alpha 2 --beta -0.5"),
        layer("conv", 2, 3, 9, 8, 7, 1, f"{CHANNELS_LAST} -F 6"),
        layer("convfp16", 9, 3, 21, 64, 3, 2),
    ]
    driver = preferring(mdriver, conv_injections.streamed)
    records = driver.assert_every_pass(lines, f"{QUICKLY} -~ 2")
    variants = [record["variant"] for record in records]
    assert not any(variant["staged"] for variant in variants) and any(variant["prefetched"] for variant in variants)
    assert {variant["channels"] for variant in variants} == {1, 2, 4}
    assert {bool(record["workspace"]) for record in records if record["pass"] == "wrw"} == {False, True}


@pytest.mark.gpu
def test_staged_planes_and_bands_that_begin_anywhere(mdriver):
    lines = [
        layer("convfp16", 9, 37, 7, 7, 3, 1, "--alpha 0.5 --beta 1"),
        layer("conv", 3, 2, 67, 131, 5, 2),
        layer("convbfp16", 5, 3, 1, 3, 3, 1, "-F 1"),
    ]
    driver = preferring(mdriver, conv_injections.staged).env(MDRIVER_CPU_WAVE=32)
    assert all(record["variant"]["staged"] for record in driver.assert_every_pass(lines, f"{QUICKLY} -~ 1"))


@pytest.mark.gpu
@pytest.mark.thorough
def test_dw_repeats_bit_for_bit_whatever_the_order_of_threads(mdriver):
    lines = [layer("conv", 40, 6, 30, 29, 3, 1, f"-F 4 {layout}") for layout in ("", CHANNELS_LAST)]
    first, second = (mdriver.env(MDRIVER_CPU_SHUFFLE=seed).dumps(lines, QUICKLY) for seed in (2, 3))
    for one, other in zip(first, second, strict=True):
        np.testing.assert_array_equal(one["dw"], other["dw"])


@pytest.mark.gpu
def test_unused_rows_and_columns_of_x_may_be_infinite(mdriver, tmp_path):
    x = np.ones((2, 2, 12, 12), "f4")
    x[:, :, -1] = x[..., -1] = np.inf
    x.tofile(tmp_path / "x")
    np.ones((2, 2, 5, 5), "f4").tofile(tmp_path / "dy")
    line = layer("conv", 2, 2, 12, 12, 3, 2, "-p 0 -q 0 -F 4 -d x -D dy -V 0 -o 1 -i 1 --solver depthwise")
    assert "steps" in preferring(mdriver, conv_injections.short_strips).record(line)["variant"]
    assert (np.fromfile(tmp_path / "dump_bwd_dwei_gpu.bin", "f4") == 50).all()


@pytest.mark.thorough
def test_other_layers_get_the_general_kernel(mdriver):
    unusual = ["-l 2", "-k 8", "-u 3", "-x 8", "-p 3", "-I NHWC", "-f CHWN", "-U bf16"]
    lines = [layer("conv", 1, 4, 8, 8, 3, 1, f"-F 1 {flags}") for flags in unusual]
    assert all("strip" in record["variant"] for record in mdriver.assert_all_pass(lines, QUICKLY))


def random_layer(rng):
    base, layout = rng.choice(["conv", "convfp16", "convbfp16"]), rng.choice(["", CHANNELS_LAST, "-f NHWC"])
    channels = rng.choice([1, 3, 6, 20, 72])
    words = [base, f"-n {rng.randint(1, 5)} -c {channels} -k {channels} -g {channels}", layout]
    for size_flag, taps_flag, pad_flag, stride_flag in ("Hypu", "Wxqv"):
        taps = rng.randint(1, 7)
        pad, size = rng.randrange(taps), taps + rng.choice([0, 1, 5, 9, 13, 29, 62])
        words += [f"-{size_flag} {size} -{taps_flag} {taps} -{pad_flag} {pad} -{stride_flag} {rng.randint(1, 2)}"]
    return " ".join([*words, rng.choice(["", "", "-m trans", "--alpha -2", "--beta 0.5"])])


@pytest.mark.gpu
@pytest.mark.thorough
def test_random_layers_in_random_styles(mdriver):
    rng = random.Random(0)
    lines = [random_layer(rng) for _ in range(8)]
    records = preferring(mdriver, hash).assert_every_pass(lines, f"{QUICKLY} -~ 2")
    assert {record["variant"]["staged"] for record in records} == {False, True}


@pytest.mark.gpu
@pytest.mark.thorough
def test_a_search_stores_a_style_that_the_next_run_takes(mdriver):
    line = layer("convfp16", 2, 8, 14, 14, 3, 2, f"{CHANNELS_LAST} -F 1 -i 1 --solver depthwise")
    assert mdriver.record(f"{line} --tuning_policy 3")["variant"] == mdriver.record(line)["variant"]
