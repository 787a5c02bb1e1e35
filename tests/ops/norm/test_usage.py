"""The layer-norm family's flags, logged forms and lines."""

import pytest

from tests.support.lines import problems_of
from tests.support.result import NUMBER, assert_each_matches


def assert_passed_with_lines(result, expected):
    lines = [line for line in result.assert_passed().lines[2:] if not line.startswith(("Timestamp:", "Device:"))]
    assert_each_matches(lines, expected)


def commands(line):
    return [problem.command for problem in problems_of(line)]


@pytest.mark.parametrize(
    ("line", "canonical"),
    [
        ("t5layernorm -F 1", "t5layernorm --input 100x3x32x32 -m 5 -F 1"),
        ("t5layernormfp32 -n 8 -c 64 -F 1 -m 4", "t5layernorm --input 8x64 -m 4 -F 1"),
        ("t5layernormfp16 -n 8 -c 3 -W 9 -F 1 -m 5", "t5layernormfp16 --input 8x3x9 -m 5 -F 1"),
        ("t5layernormbfp16 -n 8 -c 3 -D 2 -H 4 -W 9 -F 2", "t5layernormbfp16 --input 8x3x2x4x9 -m 5 -F 2"),
        ("t5layernorm -X 2x3,3x1 -e 1e-6 -F 1", "t5layernorm --input 2x3 -e 1e-06 -m 5 -F 1"),
        ("layernorm -F 1", "layernorm -N 100 -C 3 -H 32 -W 32 -L NCHW -o 3 -m 0 -F 1"),
        ("layernorm -X 8x64 -o 1 -F 1", "layernorm -N 8 -C 0 -H 0 -W 64 -L NW -o 1 -m 0 -F 1"),
        ("layernorm -D 4 -L ndhwc -o 2 -F 2", "layernorm -N 100 -C 3 -D 4 -H 32 -W 32 -L NDHWC -o 2 -m 0 -F 2"),
        ("layernormfp32 -n 8 -c 64 -F 2 -m 1", "layernorm -N 8 -C 0 -H 0 -W 64 -L NW -o 1 -m 1 -F 2"),
        ("layernormfp16 -n 8 -c 5 -W 64 -F 1 -m 1", "layernormfp16 --input 8x5x64 -o 2 -m 1 -F 1"),
        ("layernormfp16 -n 8 -c 5 -W 64 -F 1 -o 1", "layernormfp16 --input 8x5x64 -o 1 -m 0 -F 1"),
        ("addlayernorm -F 0", "addlayernorm --input 100x3x32x32 -o 3 -m 2 -F 1"),
        ("addlayernormfp32 -n 2 -c 3 -D 4 -H 5 -W 6 -F 1 -m 3", "addlayernorm --input 2x3x4x5x6 -o 4 -m 3 -F 1"),
        ("groupnorm", "groupnorm -n 32 -c 32 -D 14 -H 14 -W 14 -g 4 -m 0 -F 1"),
        ("groupnorm -H 0", "groupnorm -n 32 -c 32 -D 0 -H 0 -W 14 -g 4 -m 0 -F 1"),
        ("groupnormfp32 -n 2 -c 8 -H 5 -W 6 -g 2 -m 1 -F 1", "groupnorm -n 2 -c 8 -D 0 -H 5 -W 6 -g 2 -m 1 -F 1"),
        ("groupnormfp32 -n 2 -c 8 -g 2 -m 0 -F 1", "groupnorm -n 2 -c 8 -D 0 -H 0 -W 1 -g 2 -m 0 -F 1"),
        ("groupnormfp16 -n 2 -c 8 -H 5 -W 6 -g 2", "groupnormfp16 -n 2 -c 8 -D 14 -H 5 -W 6 -g 2 -m 0 -F 1"),
    ],
)
def test_every_form_has_one_canonical_command(line, canonical):
    assert commands(line) == commands(canonical) == [canonical]


@pytest.mark.parametrize(
    ("line", "note"),
    [
        ("layernormfp32 -n 8 -c 5 -W 64 -F 1 -m 1", "assuming the last (-o 2)."),
        ("groupnormfp16 -n 2 -c 8 -W 6 -g 2 -m 1 -F 1 -D 0", "the shape is 2x8x14x6."),
        ("t5layernorm -X 2x3x4x5,NHWC -F 1", "the suffix ,NHWC of -X (--input) has no effect"),
        (
            "groupnormfp16 -n 2 -c 8 -W 6 -g 2 -m 1 -F 1",
            "2x8x14x14x6. To do without, as a logged line means to, add -D 0 -H 0.",
        ),
    ],
)
def test_what_is_assumed_is_printed(mdriver, line, note):
    (printed,) = (line for line in mdriver(f"{line} -i 1").assert_passed().lines if line.startswith("Note:"))
    assert note in printed


def test_what_cannot_run(mdriver):
    mdriver("layernorm -X 50x1 -o 1 -F 2 -e 0").assert_refused(2, "with -e 0 its rstd is infinite")
    mdriver("t5layernorm -X 9999999999x9999999999 -F 1").assert_refused(4, "not enough host memory")
    mdriver.without("torch")("t5layernorm --peer").assert_refused(4, "torch extra")  # said once for both passes


def test_t5layernorm_lines(mdriver):
    ok = rf"OK against single-threaded CPU reference \({NUMBER} < 0.0082\)"
    expected = [
        line
        for direction, second in (("Forward", "rstd"), ("Backward", "dw"))
        for line in (
            rf"Wall-clock Time {direction} T5LayerNorm Elapsed: [\d.]+ ms",
            rf"GPU Kernel Time {direction} T5LayerNorm Elapsed: [\d.]+ ms",
            "Check: .*",
            f"{direction} T5LayerNorm Verifies {ok}",
            f"{direction} T5LayerNorm {second} Verifies {ok}",
        )
    ]
    assert_passed_with_lines(mdriver("t5layernormfp16 --input 32x256 -t 1 -w 1"), expected)


def test_layernorm_lines(mdriver):
    ok = rf"OK against multi-threaded CPU reference \({NUMBER} < 0.000976562\)"
    expected = [
        "Check: .*",
        *(f"Forward LayerNorm{what} Verifies {ok}" for what in ("", " mean", " rstd")),
        "Check: .*",
    ]
    expected += [f"Backward LayerNorm Verifies{what} {ok}" for what in ("", " dw", " db")]
    assert_passed_with_lines(mdriver("layernormfp16 -X 32x256 -o 1 --mt 1 -w 1"), expected)


@pytest.mark.parametrize(
    ("line", "title", "time"),
    [("groupnorm -n 5", "GroupNorm", r"\d+\.\d{6}"), ("addlayernorm", "AddLayerNorm", r"[\d.]+")],
)
def test_forward_only_lines(mdriver, line, title, time):
    ok = rf"OK against single-threaded CPU reference \({NUMBER} < 1.5e-06\)"
    expected = [f"Forward {title}{what} Verifies {ok}" for what in ("", " mean", " rstd")]
    assert_passed_with_lines(
        mdriver(f"{line} -t 1"), [f"GPU Kernel Time Forward {title} Elapsed: {time} ms", "Check: .*", *expected]
    )


def test_bytes_leave_out_a_weight_that_is_not_used(mdriver):
    plain, weighted = (mdriver.record(f"t5layernorm -X 32x256 -F 1 -V 0 -m {mode}")["bytes"] for mode in (4, 5))
    assert (plain, weighted) == (4 * (2 * 32 * 256 + 32), 4 * (2 * 32 * 256 + 32 + 256))


def test_a_users_own_solver(mdriver):
    mdriver.write(
        "rms.hip",
        """
        #include <hip/hip_runtime.h>
        extern "C" __global__ void rms(const float* x, const float* w, float* y, float* rstd, int n, float eps) {
            x += blockIdx.x * n, y += blockIdx.x * n;
            float squares = 0;
            for (int j = 0; j < n; ++j) squares += x[j] * x[j];
            rstd[blockIdx.x] = rsqrtf(squares / n + eps);
            for (int j = 0; j < n; ++j) y[j] = x[j] * rstd[blockIdx.x] * w[j];
        }
        """,
    )
    mdriver.write(
        "rms.py",
        """
        from ctypes import c_float, c_int
        from mdriver import Kernel, Launch, Plan, Solver
        class Rms(Solver):
            op = "t5layernorm"
            def plan(self, problem, device):
                arguments = ["x", "w", "y", "rstd", c_int(problem.rows.length), c_float(problem.epsilon)]
                return Plan([Launch(Kernel("rms.hip", "rms"), problem.rows.count, 1, arguments)])
        """,
    )
    assert mdriver.record("t5layernorm -X 4x5x60 -F 1 --solver rms.py")["status"] == "passed"
    mdriver("groupnorm --solver rms.py").assert_refused(3, "it is for t5layernorm")
