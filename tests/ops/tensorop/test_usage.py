"""The original's lines for tensorop."""

from tests.ops.activ.cases import LAST_ELEMENT_LEFT_OUT, SHAPE
from tests.support.result import MS


def test_the_originals_lines(mdriver):
    mdriver("tensorop -t 1 -w 1 -i 1").assert_passed().assert_lines(
        f"Wall-clock Time Tensor Ops Elapsed: {MS} ms, for 1 iterations.",
        f"GPU Kernel Min Time Tensor Op Elapsed: {MS} ms",
        f"stats: tensor op, 0, {4 * 64 * 3 * 32 * 32}, {MS}, {MS}",
        "Tensor Op verifies on CPU and GPU",
    )


def test_the_lines_of_a_failure(mdriver):
    result = mdriver.planted(LAST_ELEMENT_LEFT_OUT)(f"tensorop {SHAPE}").assert_lines(
        "Difference in Tensor Op result: nan too large at 4844 cpu value = 1 , .*",
        "Tensor Op FAILED: .*",
        "  reproduce: .*",
    )
    assert result.code == 1 and "erifies" not in result.out
