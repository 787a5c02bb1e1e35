"""Faults planted in the layer-norm family's kernels must be caught in every type, and in the right tensor."""

import pytest

from tests.ops.norm.family import NO_EPS, SUFFIXES
from tests.support.tiers import in_turns, thorough

pytestmark = pytest.mark.gpu
FORWARD, BACKWARD, ROWS = "norm/forward.hip", "norm/backward.hip", "lib/rows/rows.h"
T5, LAYER = "t5layernorm{} -X 100x3x32x32", "layernorm{} -X 300x64 -o 1"
GROUP = "groupnorm{} -n 4 -c 12 -H 0 -W 50 -g 3"
ZEROS = (ROWS, "return value(Cell{pack, element});", "return 0.0f;")
ROW_LEFT_OUT = (BACKWARD, "dw.add(", "if (row.index() != 42) dw.add(")
# Edits that do not mask each other, and for each command the tensors that must be wrong.
FAULTS = {
    "zeros": (
        [ZEROS, (ROWS, "rounded<T>(value)", "rounded<T>(0)")],
        {f"{T5} -F 1": "y rstd", f"{T5} -F 2": "dx dw"},
    ),
    "omitted eps, and a row left out of dw": (
        [NO_EPS, ROW_LEFT_OUT],
        {f"{T5} -F 1": "y rstd", f"{T5} -F 2": "dw", f"{GROUP} -m 1": "y rstd"},
    ),
    "a weight in the plain mode": (
        [("lib/rows/place.h", "#pragma once\n", "#pragma once\n#undef AFFINE\n#define AFFINE 1\n")],
        {f"{T5} -m 4 -F 1": "y", f"{T5} -m 4 -F 2": "dx", f"{LAYER} -m 0 -F 1": "y"},
    ),
    "another group's weights, and a dropped term of dx": (
        [(FORWARD, "row % GROUPS *", "0 *"), (BACKWARD, "g(at) - mean_g -", "g(at) -")],
        {f"{GROUP} -m 1": "y", f"{LAYER} -m 1 -F 2": "dx"},
    ),
}


@pytest.mark.parametrize(("fault", "suffix"), in_turns(FAULTS, SUFFIXES[::-1]))
def test_planted_fault_fails_in_every_type(mdriver, fault, suffix):
    edits, wrong = FAULTS[fault]
    lines = {line.format(suffix): names for line, names in wrong.items()}
    result = mdriver.planted(*edits).batch(lines, "-- -i 1")
    assert result.code == 1
    for record, names in zip(result.records, lines.values(), strict=True):
        assert record["status"] == "failed"
        assert [check["name"] for check in record["checks"] if not check["passed"]] == names.split(), record["command"]


@pytest.mark.parametrize("suffix", [thorough(""), thorough("fp16"), "bfp16"])
def test_a_row_left_out_of_dw_shows_among_half_a_million(mdriver, suffix):
    record = mdriver.planted(ROW_LEFT_OUT).record(f"t5layernorm{suffix} -X 512x32x6x6x6 -F 2 -i 1", code=1)
    assert [check["passed"] for check in record["checks"]] == [True, False]


def test_the_lines_of_a_failure(mdriver):
    result = mdriver.planted(NO_EPS, ROW_LEFT_OUT)(f"{T5.format('bfp16')} -i 1 --mt 1")
    assert (result.code, result.err) == (1, "")
    number, against = r"[\d.e+-]+", "against multi-threaded CPU reference"
    expected = [
        rf"Forward T5LayerNorm FAILED {against}: {number} > {number} .*",
        r"  worst element: y\[\d+, \d, \d+, \d+\] is .*",
        r"  wrong elements: \d+ of 307200",
        rf"Forward T5LayerNorm rstd FAILED {against}: .*",
        r"  worst element: rstd\[.*",
        "  reproduce: .*mdriver t5layernormbfp16 --input 100x3x32x32 -m 5 -F 1 .*",
        rf"Backward T5LayerNorm Verifies OK {against} .*",
        rf"Backward T5LayerNorm dw FAILED {against}: {number} > 1 \(worst element.*",
    ]
    result.assert_lines(*expected)


def test_an_overrun_fails_and_nothing_is_said_to_verify(mdriver):
    overrun = (ROWS, "&& exists()) tensor[index()]", ") tensor[place.row(tile)]")
    result = mdriver.planted(overrun)("t5layernorm -X 5x8 -F 1 -i 1")
    assert result.code == 1 and "Forward T5LayerNorm rstd FAILED: buffer overrun" in result.out
    assert "Verifies" not in result.out
