"""dropout's mask, and the original's lines and files."""

import numpy as np
import pytest

from tests.ops.dropout.cases import CASES
from tests.ops.dropout.injections import drop_a_tenth_too_few
from tests.support.cases import assert_as_reference
from tests.support.lines import config_lines, problems_of
from tests.support.result import MS, NUMBER


@pytest.mark.gpu
def test_both_passes_have_one_mask_which_keeps_the_right_share(mdriver, torch):
    assert_as_reference(mdriver, torch, CASES, lines := config_lines("dropout.txt"))
    problems, masks = [problem for line in lines for problem in problems_of(line)], {}
    for problem, t in zip(problems, mdriver.dumps([problem.command for problem in problems]), strict=True):
        p = problem.probability
        assert np.array_equal(masks.setdefault(problem.command[:-1], t["mask"]), t["mask"])
        assert problem.count == 1 or t["mask"].mean() == pytest.approx(1 - p, abs=0.03 * (0 < p < 1))


def test_the_masks_generator_is_philox(mdriver):
    """Random123's known answer for a zero counter and key is 6627e8d5 e169c58d bc57ac4c 9b00dbd8."""
    words = np.array([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]) / 2**32
    probabilities = [word + step for word in words for step in (-1e-6, 1e-6)]
    dumps = mdriver.dumps([f"dropout -F 1 -p {p:.8f}" for p in probabilities])
    assert [dump["mask"].tolist() for dump in dumps] == [(words > p).tolist() for p in probabilities]


def test_a_mask_that_keeps_the_wrong_share_fails_even_if_the_reference_replays_it(mdriver):
    result = mdriver.injecting(drop_a_tenth_too_few)("dropout -d 50000 -F 1")
    assert result.code == 1 and "Verifies" not in result.out
    result.assert_lines(
        r"Forward Dropout FAILED: .* \(share kept, .*",
        r"  share kept: 0.5[45]\d* of mask, should be 0.5 within 0.01\d*",
    )


def test_the_originals_lines_and_files(mdriver):
    mdriver("dropout -d 2,3,4,5,6,7 -t 1 -w 1 -o 1").assert_passed().assert_lines(
        "Only support up to 5D-tensor dropout",
        f"Wall-clock Time Dropout Elapsed: {MS} ms",
        rf"GPU Kernel Time Forward Dropout. Elapsed: {MS} ms \(average\)",
        rf"Forward Dropout Verifies on CPU and GPU \({NUMBER}\)",
        f"Wall-clock Time Backward Dropout Elapsed: {MS} ms",
        rf"CPU Time Backward Dropout. Elapsed: {MS} ms \(average\)",
        rf"Backward Dropout Verifies on CPU and GPU \({NUMBER}\)",
    )
    x, y, dy, dx = (
        np.fromfile(mdriver.folder / f"dump_{name}.bin", "f4") for name in ("in", "fwd_out_cpu", "dout", "bwd_out_cpu")
    )
    assert x.size == 720 and set(y / x) == {0, 2} and np.array_equal(y / x, dx / dy)
