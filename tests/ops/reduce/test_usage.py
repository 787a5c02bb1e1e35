"""reduce's flags, and the original's lines and files."""

import math

import numpy as np
import pytest

from tests.ops.reduce.cases import KERNEL, PARTIAL
from tests.support.lines import problem_of
from tests.support.result import MS


def test_the_originals_lines_and_files_with_nans_and_infinities(mdriver):
    nan, inf = math.nan, math.inf
    x = np.array([[1, nan, 3, 3], [nan, nan, nan, nan], [nan, -inf, -inf, nan], [2, inf, nan, inf]], np.float32)
    x.tofile(mdriver.folder / "x.bin")
    for flag, values, positions in [(0, [3, nan, -inf, inf], [2, 0, 1, 1]), (1, [nan] * 4, [1, 0, 0, 2])]:
        mdriver(f"reducefp -D 4,4 -R 1 -O 3 -I 1 -N {flag} -A 2 -d x.bin -o 1 -t 1 -w 1").assert_passed().assert_lines(
            r"Note: -A and -B have no effect with -I 1\.",
            "Read data from input file x.bin",
            f"Wall-clock Time Reduction Elapsed: {MS} ms",
            f"GPU Kernel Time Reduction Elapsed: {MS} ms",
            r"ReduceTensor\(\) with indices output Verifies on CPU and GPU \(err=0.000000, err2=0.000000\)",
        )
        assert (mdriver.folder / "dump_in.bin").read_bytes() == x.tobytes()
        for stem in ("out", "outhost"):
            np.testing.assert_array_equal(np.fromfile(mdriver.folder / f"dump_{stem}.bin", np.float32), values)
            assert np.fromfile(mdriver.folder / f"dump_{stem}_indices.bin", np.int32).tolist() == positions


@pytest.mark.thorough
def test_the_lines_of_a_failure(mdriver):
    broken = mdriver.planted((KERNEL, "alpha * result_of", "2 * result_of"), (PARTIAL, "position = at", "position = 0"))
    result = broken("reduce -D 9,50 -R 1 -O 2 -I 1").assert_lines(
        r"ReduceTensor\(\) FAILED with error = [\d.]+ , tolerance = 0.00015 \(RMS\)",
        r"  worst element: y\[\d, 0\] .*",
        r"ReduceTensor\(\) with indices output FAILED: [\d.]+",
        r"  worst element: indices\[\d, 0\] .*",
        "  reproduce: .*",
    )
    assert result.code == 1 and "Verifies" not in result.out


def test_equal_problems_have_one_command():
    command = "reduce -D 4,1,6 -R 0,1,2 -O 3 -C 1 -N 0 -I 1 -A 1 -B 0 -F 1"
    lines = [command, "reducefp -D 4,1,6 -R 2,0 -O 3 -I 1 -B 2 -F 0"]
    assert {problem_of(line).command for line in lines} == {command}
