"""reduce, on every class of axes."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import config_lines

from mdriver.commands.lib.request import read_request
from mdriver.ops.reduce import Operation

KERNEL, PARTIAL = "kernels/reduce/reduce.hip", "kernels/reduce/partial.h"
SUFFIXES = ("", "fp16", "bfp16", "fp64")
LINES = config_lines("reduce.txt")
SIX_DECIMALS = r"\d+\.\d{6}"
THOROUGH = pytest.mark.thorough


def problem_of(line):
    (problem,) = read_request(line.split()).problems
    return problem


def by_pytorch(torch, problem, dump):
    """The values and positions, in float64."""
    kept = [axis for axis in range(len(problem.shape)) if axis not in problem.axes]
    x = torch.tensor(dump["x"]).double().permute(*kept, *problem.axes).reshape(problem.results, -1)
    value, positions = {
        Operation.SUM: lambda: (x.sum(1), None),
        Operation.PRODUCT: lambda: (x.prod(1), None),
        Operation.MIN: lambda: x.min(1),
        Operation.MAX: lambda: x.max(1),
        Operation.MAX_ABS: lambda: x.abs().max(1),
        Operation.MEAN: lambda: (x.mean(1), None),
        Operation.NORM1: lambda: (x.norm(1, 1), None),
        Operation.NORM2: lambda: (x.norm(2, 1), None),
    }[problem.operation]()
    return problem.alpha * value.numpy() + problem.beta * dump.get("old_y", np.zeros(1)).astype(
        float
    ).ravel(), positions


@pytest.mark.gpu
@pytest.mark.parametrize(
    "lines",
    [LINES[:8], pytest.param(LINES[9::2], marks=THOROUGH), pytest.param(LINES[8::2], marks=pytest.mark.gpu_only)],
)
def test_results_are_pytorchs_in_float64_however_many_calls_are_timed(mdriver, torch, lines):
    for problem, dump in zip(map(problem_of, lines), mdriver.dumps(lines, "-- -i 2 -~ 2"), strict=True):
        exact, positions = by_pytorch(torch, problem, dump)
        assert np.isfinite(exact).all() and exact.any(), problem.command
        assert dump["y"].shape == tuple(1 if a in problem.axes else n for a, n in enumerate(problem.shape))
        size, epsilon = np.abs(exact).max(), problem.dtype.epsilon
        slack = 200 * problem.accumulator.epsilon * size
        np.testing.assert_allclose(dump["y"].ravel(), exact, rtol=epsilon, atol=slack, err_msg=problem.command)
        if problem.positions:
            assert np.array_equal(dump["indices"].ravel(), positions), problem.command
        if problem.operation is Operation.PRODUCT:
            assert 2**-12 < np.abs(exact).min() <= size < 2**12


@pytest.mark.gpu
@THOROUGH
def test_pytorch_passes(mdriver, torch):
    mdriver.assert_all_pass(LINES, "--solver torch")


@st.composite
def commands(draw, elements):
    shape = []
    for _ in range(draw(st.sampled_from(range(1, 7)))):
        length = draw(st.sampled_from([1, 2, 3, 7, 8, 16, 49, 64, 257, 1000, 4099, 50257]) | st.integers(1, 40))
        shape.insert(draw(st.integers(0, len(shape))), min(length, elements // math.prod(shape)))
    axes = draw(st.sets(st.sampled_from(range(len(shape))), min_size=1))
    flags = {"-O": range(8), "-I": (0, 1), "-N": (0, 1), "-C": (1, 6), "-A": (1, -0.7, 40), "-B": (0, 1.5)}
    words = [f"reduce{draw(st.sampled_from(SUFFIXES))} -D", ",".join(map(str, shape)), "-R", ",".join(map(str, axes))]
    return " ".join(words + [f"{flag} {draw(st.sampled_from(values))}" for flag, values in flags.items()])


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("count", "elements", "options"),
    [
        (3, 10**5, ""),
        pytest.param(100, 4 * 10**6, "", marks=pytest.mark.gpu_only),
        pytest.param(100, 4 * 10**6, "--solver torch", marks=pytest.mark.gpu_only),
    ],
)
def test_any_shape_axes_and_flags(mdriver, count, elements, options):
    lines = set()

    @settings(max_examples=count + 1)
    @given(commands(elements))
    def collect(line):
        lines.add(problem_of(line).command)

    collect()
    mdriver.assert_all_pass(sorted(lines), f"{options} -- -~ 2")


@pytest.mark.gpu
@pytest.mark.gpu_only
def test_a_search_and_more_than_2_to_the_31_elements(mdriver):
    lines = ["reducefp16 -D 3001,1001 -R 0 -O 3 -I 1 -& 4", "reducefp16 -D 46341,46343 -R 0,1 -O 6"]
    mdriver.assert_all_pass([*lines, "reducebfp16 -D 46341,46343 -R 1"])


@pytest.mark.gpu
@pytest.mark.parametrize("suffix", ["bfp16", *(pytest.param(s, marks=THOROUGH) for s in ("", "fp16", "fp64"))])
def test_planted_faults_fail(mdriver, suffix):
    edits = [
        (KERNEL, "if (i < count) slots[", "if (i < count && (SELECTS || position + i + thread_index() != 0)) slots["),
        (PARTIAL, "other.position < position", "other.position > position"),
    ]
    lines = ["-D 1000000 -R 0", "-D 100,4096 -R 1 -O 3 -I 1"]
    mdriver.assert_caught(edits, [f"reduce{suffix} {line}" for line in lines])


@pytest.mark.gpu
@THOROUGH
def test_faults_that_the_originals_data_hides(mdriver):
    edits = [
        (PARTIAL, "NAN_WINS ? holder == holder", "!NAN_WINS ? holder == holder"),
        (PARTIAL, "bit_cast<float>(!NAN_WINS", "bit_cast<float>(NAN_WINS"),
        (PARTIAL, "return math::abs(x)", "return x"),
        (PARTIAL, "return x * x", "return float(x) * float(x)"),
        (KERNEL, "elements(), V, position", "elements(), V - (OPERATION == PRODUCT && !vector_of(pack)), position"),
        (KERNEL, "value + beta * old[turn]", "value + old[turn]"),
    ]
    lines = [f"reducefp16 -D 9000 -R 0 {flags}" for flags in ("-O 3 -N 1", "-O 3 -N 0", "-O 6", "-O 1")]
    mdriver.assert_caught(edits, [*lines, "reducefp64 -D 50,50 -R 1 -O 7", "reducefp16 -D 9,9000 -R 1 -O 5 -B 0.9"])


def test_the_originals_lines_and_files_with_nans_and_infinities(mdriver):
    nan, inf = math.nan, math.inf
    x = np.array([[1, nan, 3, 3], [nan, nan, nan, nan], [nan, -inf, -inf, nan], [2, inf, nan, inf]], np.float32)
    x.tofile(mdriver.folder / "x.bin")
    for flag, values, positions in [(0, [3, nan, -inf, inf], [2, 0, 1, 1]), (1, [nan] * 4, [1, 0, 0, 2])]:
        mdriver(f"reducefp -D 4,4 -R 1 -O 3 -I 1 -N {flag} -A 2 -d x.bin -o 1 -t 1 -w 1").assert_passed().assert_lines(
            r"Note: -A and -B have no effect with -I 1\.",
            "Read data from input file x.bin",
            f"Wall-clock Time Reduction Elapsed: {SIX_DECIMALS} ms",
            f"GPU Kernel Time Reduction Elapsed: {SIX_DECIMALS} ms",
            r"ReduceTensor\(\) with indices output Verifies on CPU and GPU \(err=0.000000, err2=0.000000\)",
        )
        assert (mdriver.folder / "dump_in.bin").read_bytes() == x.tobytes()
        for stem in ("out", "outhost"):
            np.testing.assert_array_equal(np.fromfile(mdriver.folder / f"dump_{stem}.bin", np.float32), values)
            assert np.fromfile(mdriver.folder / f"dump_{stem}_indices.bin", np.int32).tolist() == positions


@THOROUGH
def test_the_lines_of_a_failure(mdriver):
    broken = mdriver.patched((KERNEL, "alpha * result_of", "2 * result_of"), (PARTIAL, "position = at", "position = 0"))
    result = broken("reduce -D 9,50 -R 1 -O 2 -I 1").assert_lines(
        r"ReduceTensor\(\) FAILED with error = [\d.]+ , tolerance = 0.00015 \(RMS\)",
        r"  worst element: y\[\d, 0\] .*",
        r"ReduceTensor\(\) with indices output FAILED: [\d.]+",
        r"  worst element: indices\[\d, 0\] .*",
        "  reproduce: .*",
    )
    assert result.code == 1 and "Verifies" not in result.out


@pytest.mark.gpu
@THOROUGH
@pytest.mark.parametrize("flags", ["", "-A 1 -B 0 -C 1 -D 1024,30528,1 -I 0 -N 1 -O 0 -R 0,1,2"])
def test_no_flags_and_a_logged_line(mdriver, flags):
    verdict = rf"ReduceTensor\(\) Verifies on CPU and GPU \(err={SIX_DECIMALS}\)"
    mdriver(f"reduce {flags}").assert_passed().assert_lines(verdict)


def test_equal_problems_have_one_command():
    command = "reduce -D 4,1,6 -R 0,1,2 -O 3 -C 1 -N 0 -I 1 -A 1 -B 0 -F 1"
    lines = [command, "reducefp -D 4,1,6 -R 2,0 -O 3 -I 1 -B 2 -F 0"]
    assert {problem_of(line).command for line in lines} == {command}


def test_refusals(mdriver):
    mdriver.assert_all_refused(
        {
            "reduce -D 2,2,2,2,2,2,2": "at most 6",
            "reduce -D 4,5": "is 0,2 by default, and names axis 2",
            "reduce -R 0,4": "names axis 4",
            "reduce -R 1,1": "axis 1 twice",
            "reduce -R -1": "at least 0",
            "reduce -D 4,0,4": "at least 1",
            "reduce -D 4x4": "joined by commas",
            "reduce -O 8": "from 0 to 7",
            "reduce -C 2": "0 (fp16), 1 (fp32) or 6 (fp64)",
            "reduce -F 2": "no backward pass",
            "reduce -D 65536,65536 -R 0,1 -O 2 -I 1": "positions are int32",
            "reduce -d absent.bin": "cannot read absent.bin",
        }
    )
    lacking = dict.fromkeys(("reduceint", "reduceint8", "reducefp8", "reducebfp8"), "mdriver lacks")
    mdriver.assert_all_refused(lacking, "unsupported")
