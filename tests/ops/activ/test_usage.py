"""activ's data, and the original's lines for it."""

import numpy as np
import pytest

from tests.ops.activ.cases import LAST_ELEMENT_LEFT_OUT, SHAPE
from tests.support.result import MS, NUMBER


def test_the_originals_lines(mdriver):
    size, count = 4 * 100 * 3 * 32 * 32, ", for 9 iterations."
    mdriver("activ -t 1 -w 1").assert_passed().assert_lines(
        f"Wall-clock Time Forward GPU Activation Elapsed: {MS} ms{count}",
        f"GPU Kernel Min Time Forward Activation Elapsed: {MS} ms",
        f"GPU Kernel Avg Time Forward Activation Elapsed: {MS} ms{count}",
        "stats: name, bytesRead, bytesWritten, GB/s, timeMs",
        f"stats: fwd-activ, {size}, {size}, {MS}, {MS}",
        "Forward Activation Verifies on CPU and GPU",
        f"stats: bwd-activ, {2 * size}, {size}, {MS}, {MS}",
        "Backward Activation Verifies on CPU and GPU",
    )


def test_the_lines_of_a_failure(mdriver):
    values = rf"c_v = {NUMBER} vs g_val = -?nan tolerance = {NUMBER}"
    result = mdriver.planted(LAST_ELEMENT_LEFT_OUT)(f"activ {SHAPE}").assert_lines(
        rf"Difference in neuron layer: nan too large at 4844 x = {NUMBER}  {values}",
        "Forward Activation FAILED: .*",
        rf"Difference in neuron back-propagation: nan too large at 4844 dy = \S+ x = \S+ y = {NUMBER}  {values}",
        "Backward Activation FAILED: .*",
        "  reproduce: .*",
    )
    assert result.code == 1 and "erifies" not in result.out


@pytest.mark.gpu
def test_the_data_meets_every_kink(mdriver):
    for t in mdriver.dumps([f"activ {SHAPE} -m 7 -A 6 -F {direction}" for direction in (1, 2)]):
        assert all(np.any(where) for where in (t["x"] < 0, t["x"] == 0, t["x"] == 6, t["x"] > 6))
