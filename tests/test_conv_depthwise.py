"""The sliding kernels of the depthwise solver."""

import random

import numpy as np
import pytest

gpu, thorough = pytest.mark.gpu, pytest.mark.thorough
FOLDER = "kernels/conv/depthwise"
LAST = "-I NHWC -f NHWC -O NHWC"
QUICKLY = "--solver depthwise -- -i 1"
# Several bands, tiles and parts even in a small problem.
SHORT_STRIPS = "abs(style.steps - 4), style.threads, -style.tiles, style.teams"


def layer(base, images, channels, height, width, taps, stride, flags=""):
    shape = f"-n {images} -c {channels} -k {channels} -g {channels} -H {height} -W {width}"
    return f"{base} {shape} -y {taps} -x {taps} -p {taps // 2} -q {taps // 2} -u {stride} -v {stride} {flags}"


def preferring(mdriver, key, *edits):
    """Ranks the styles by that expression."""
    ranking = f"key=lambda tiling: (lambda style: ({key}))(tiling.style)"
    return mdriver.patched((f"{FOLDER}/styles.py", "key=lambda tiling: cost.time_us(tiling, device)", ranking), *edits)


@gpu
def test_streamed_in_both_layouts(mdriver):
    lines = [
        layer("convfp16", 3, 44, 13, 11, 3, 1, LAST),
        layer("convbfp16", 2, 70, 12, 9, 5, 2, f"{LAST} --alpha 2 --beta -0.5"),
        layer("conv", 2, 3, 9, 8, 7, 1, f"{LAST} -F 6"),
        layer("convfp16", 9, 3, 21, 64, 3, 2),
    ]
    driver = preferring(mdriver, f"style.staged, -style.prefetched, {SHORT_STRIPS}")
    records = driver.assert_every_pass(lines, f"{QUICKLY} -~ 2")
    variants = [record["variant"] for record in records]
    assert not any(variant["staged"] for variant in variants) and any(variant["prefetched"] for variant in variants)
    assert {variant["channels"] for variant in variants} == {1, 2, 4}
    assert {bool(record["workspace"]) for record in records if record["pass"] == "wrw"} == {False, True}


@gpu
def test_staged_planes_and_bands_that_begin_anywhere(mdriver):
    lines = [
        layer("convfp16", 9, 37, 7, 7, 3, 1, "--alpha 0.5 --beta 1"),
        layer("conv", 3, 2, 67, 131, 5, 2),
        layer("convbfp16", 5, 3, 1, 3, 3, 1, "-F 1"),
    ]
    driver = preferring(mdriver, f"not style.staged, {SHORT_STRIPS}").env(MDRIVER_CPU_WAVE=32)
    assert all(record["variant"]["staged"] for record in driver.assert_every_pass(lines, f"{QUICKLY} -~ 1"))


@gpu
def test_dw_repeats_bit_for_bit_whatever_the_order_of_threads(mdriver):
    lines = [layer("conv", 40, 6, 30, 29, 3, 1, f"-F 4 {layout}") for layout in ("", LAST)]
    first, second = (mdriver.env(MDRIVER_CPU_SHUFFLE=seed).dumps(lines, QUICKLY) for seed in (2, 3))
    for one, other in zip(first, second, strict=True):
        np.testing.assert_array_equal(one["dw"], other["dw"])


@gpu
def test_unused_rows_and_columns_of_x_may_be_infinite(mdriver, tmp_path):
    x = np.ones((2, 2, 12, 12), "f4")
    x[:, :, -1] = x[..., -1] = np.inf
    x.tofile(tmp_path / "x")
    np.ones((2, 2, 5, 5), "f4").tofile(tmp_path / "dy")
    line = layer("conv", 2, 2, 12, 12, 3, 2, "-p 0 -q 0 -F 4 -d x -D dy -V 0 -o 1 -i 1 --solver depthwise")
    assert "steps" in preferring(mdriver, SHORT_STRIPS).record(line)["variant"]
    assert (np.fromfile(tmp_path / "dump_bwd_dwei_gpu.bin", "f4") == 50).all()


@thorough
def test_other_layers_get_the_general_kernel(mdriver):
    unusual = ["-l 2", "-k 8", "-u 3", "-x 8", "-p 3", "-I NHWC", "-f CHWN", "-U bf16"]
    lines = [layer("conv", 1, 4, 8, 8, 3, 1, f"-F 1 {flags}") for flags in unusual]
    assert all("strip" in record["variant"] for record in mdriver.assert_all_pass(lines, QUICKLY))


def random_layer(rng):
    base, layout = rng.choice(["conv", "convfp16", "convbfp16"]), rng.choice(["", LAST, "-f NHWC"])
    channels = rng.choice([1, 3, 6, 20, 72])
    words = [base, f"-n {rng.randint(1, 5)} -c {channels} -k {channels} -g {channels}", layout]
    for size_flag, taps_flag, pad_flag, stride_flag in ("Hypu", "Wxqv"):
        taps = rng.randint(1, 7)
        pad, size = rng.randrange(taps), taps + rng.choice([0, 1, 5, 9, 13, 29, 62])
        words += [f"-{size_flag} {size} -{taps_flag} {taps} -{pad_flag} {pad} -{stride_flag} {rng.randint(1, 2)}"]
    return " ".join([*words, rng.choice(["", "", "-m trans", "--alpha -2", "--beta 0.5"])])


@gpu
@thorough
def test_random_layers_in_random_styles(mdriver):
    rng = random.Random(0)
    lines = [random_layer(rng) for _ in range(8)]
    records = preferring(mdriver, "hash(style)").assert_every_pass(lines, f"{QUICKLY} -~ 2")
    assert {record["variant"]["staged"] for record in records} == {False, True}


@gpu
@thorough
def test_a_search_stores_a_style_that_the_next_run_takes(mdriver):
    line = layer("convfp16", 2, 8, 14, 14, 3, 2, f"{LAST} -F 1 -i 1 --solver depthwise")
    assert mdriver.record(f"{line} --tuning_policy 3")["variant"] == mdriver.record(line)["variant"]
