"""gemm's flags, and the original's lines for it."""

import pytest

from tests.support.lines import problem_of


@pytest.mark.parametrize(
    ("flags", "strides"),
    [
        ("", [(5, 1), (3, 1), (3, 1)]),
        ("-u 1", [(1, 2), (3, 1), (3, 1)]),
        ("-v 7", [(5, 1), (1, 5), (3, 1)]),
        ("-C 1", [(1, 2), (1, 5), (1, 2)]),
        ("-C 1 -u 1 -v 1", [(5, 1), (3, 1), (1, 2)]),
    ],
)
def test_the_order_in_memory(flags, strides):
    problem = problem_of(f"gemm -m 2 -n 3 -k 5 {flags}")
    assert [tensor.strides[1:] for tensor in problem.tensors] == strides
    assert problem_of(problem.command) == problem


def test_the_lines_of_a_field_report(mdriver):
    mdriver("gemm -n 700 -m 161 -k 32 -F 1 -V 1 -t 1 -i 1").assert_passed().assert_lines(
        r"GPU Kernel Time Gemm Elapsed: \d+\.\d{6} ms",
        r"Forward GEMM Verifies on CPU and GPU \(err=0\.000000\)",
        "Check: full, all 112700 elements",
    )


@pytest.mark.gpu
def test_it_verifies_with_no_flags(mdriver):
    result = mdriver("gemm").assert_passed().assert_lines("Forward GEMM Verifies on CPU and GPU .*")
    assert "Elapsed" not in result.out


def test_hopper_needs_its_gpu(mdriver):
    mdriver("gemmfp16 --solver hopper").assert_refused(3, "Hopper GPU")
