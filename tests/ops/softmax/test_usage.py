"""The original's lines for softmax."""

from tests.ops.softmax.cases import BLEND, rows
from tests.support.result import MS


def test_the_originals_lines(mdriver):
    mdriver(f"softmaxfp16 {rows(300, 10)} -t 1 -w 1").assert_passed().assert_lines(
        *(
            pattern
            for title in ("Forward Softmax", "Backward Softmax")
            for pattern in (
                f"Wall-clock Time {title} Elapsed: {MS} ms, First Call Overhead: {MS} ms",
                f"GPU Kernel Time {title} Elapsed: {MS} ms",
                rf"{title} Verifies on CPU and GPU \(err={MS}\)",
            )
        )
    )


def test_a_logged_line_of_backward_alone(mdriver):
    result = mdriver("softmaxfp16 -n 128 -c 1 -H 1 -W 1500 -F 2 -a 2 -m 0 -A 1.000000 -B 0.000000 -t 1 -w 1 -i 1")
    result.assert_passed().assert_lines(f"Wall-clock Time Backward Softmax Elapsed: {MS} ms", "Backward .* Verifies.*")
    assert "Forward" not in result.out


def test_the_lines_of_a_failure(mdriver):
    result = mdriver.planted((BLEND, ": scaled(at);", ": 0;"))("softmaxbfp16 -n 8 -m 0 -F 2")
    assert result.code == 1 and "Verifies" not in result.out
    result.assert_lines(
        "Backward Softmax FAILED: .*", r"  worst element: dx\[.*", "  reproduce: .*mdriver softmaxbfp16 .*"
    )
