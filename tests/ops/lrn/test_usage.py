"""The original's lines for lrn."""

from mdriver.commands.lib.request import read_request
from tests.ops.lrn.cases import FORMULA, SHAPE
from tests.support.result import MS, NUMBER


def test_the_originals_lines_for_a_logged_command(mdriver):
    logged = "lrnfp16 -A 0.000100 -B 0.750000 -H 5 -K 2.000000 -N 5 -W 5 -c 100 -m 1 -n 2"
    result = mdriver(f"{logged} -F 3 -t 1 -w 1 -M 1").assert_passed()
    for direction in ("Forward", "Backward"):
        result.assert_lines(
            f"Wall-clock Time {direction} LRN Elapsed: {MS} ms",
            f"GPU Kernel Time {direction} LRN Elapsed: {MS} ms",
            rf"{direction} multi-threaded LRN verifies OK on CPU and GPU \(err={NUMBER}\)",
        )
    assert read_request(logged.split()).problems == read_request(f"{logged} -m cross".split()).problems
    assert read_request(["lrn", "-m", "0"]).problems == read_request(["lrn"]).problems


def test_the_lines_of_a_failure(mdriver):
    result = mdriver.planted((FORMULA, "fma(gain, squares, k)", "fma(gain, squares, 1)"))(f"lrn {SHAPE} -K 1.001 -F 1")
    assert result.code == 1 and "verifies" not in result.out
    result.assert_lines("Forward single-threaded LRN FAILED: .*", r"  worst element: y\[.*", "  reproduce: .*")
