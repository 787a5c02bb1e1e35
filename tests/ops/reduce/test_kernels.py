"""reduce, on every class of axes."""

import pytest

from tests.ops.reduce.cases import CASES, KERNEL, LINES, PARTIAL, random_lines
from tests.support.cases import assert_as_reference, assert_random_lines_pass
from tests.support.result import MS
from tests.support.tiers import thorough

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    "lines",
    [thorough(LINES[9::2]), pytest.param(LINES[8::2], marks=pytest.mark.gpu_only)],
)
def test_results_are_pytorchs_in_float64_however_many_calls_are_timed(mdriver, torch, lines):
    assert_as_reference(mdriver, torch, CASES, lines, "-- -i 2 -~ 2")


@pytest.mark.gpu_only
@pytest.mark.parametrize("options", ["", "--solver torch"])
def test_many_large_random_problems(with_torch, options):
    assert_random_lines_pass(with_torch, random_lines(elements=4 * 10**6), count=100, seed=9, options=options)


@pytest.mark.thorough
def test_pytorch_passes(with_torch):
    with_torch.assert_all_pass(LINES, "--solver torch")


@pytest.mark.gpu_only
def test_a_search_and_more_than_2_to_the_31_elements(mdriver):
    lines = ["reducefp16 -D 3001,1001 -R 0 -O 3 -I 1 -& 4", "reducefp16 -D 46341,46343 -R 0,1 -O 6"]
    mdriver.assert_all_pass([*lines, "reducebfp16 -D 46341,46343 -R 1"])


@pytest.mark.thorough
def test_faults_that_the_originals_data_hides(mdriver):
    edits = [
        (PARTIAL, "NAN_WINS ? holder == holder", "!NAN_WINS ? holder == holder"),
        (PARTIAL, "bit_cast<float>(!NAN_WINS", "bit_cast<float>(NAN_WINS"),
        (PARTIAL, "return math::abs(x)", "return x"),
        (PARTIAL, "return x * x", "return float(x) * float(x)"),
        (KERNEL, "elements(), V, position", "elements(), V - (OPERATION == PRODUCT && !vector_of(pack)), position"),
        (KERNEL, "value + beta * old[iter]", "value + old[iter]"),
    ]
    lines = [f"reducefp16 -D 9000 -R 0 {flags}" for flags in ("-O 3 -N 1", "-O 3 -N 0", "-O 6", "-O 1")]
    mdriver.assert_caught(edits, [*lines, "reducefp64 -D 50,50 -R 1 -O 7", "reducefp16 -D 9,9000 -R 1 -O 5 -B 0.9"])


@pytest.mark.thorough
@pytest.mark.parametrize("flags", ["", "-A 1 -B 0 -C 1 -D 1024,30528,1 -I 0 -N 1 -O 0 -R 0,1,2"])
def test_no_flags_and_a_logged_line(mdriver, flags):
    verdict = rf"ReduceTensor\(\) Verifies on CPU and GPU \(err={MS}\)"
    mdriver(f"reduce {flags}").assert_passed().assert_lines(verdict)
