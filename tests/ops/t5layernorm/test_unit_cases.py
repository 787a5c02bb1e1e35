"""The shapes of MIOpen's unit test."""

import math

import pytest

from tests.ops.norm.family import SUFFIXES
from tests.support.lines import config_lines

pytestmark = pytest.mark.gpu


def unit_cases(suffix):
    return [line for line in config_lines("t5layernorm.txt") if line.startswith(f"t5layernorm{suffix} ")]


def cases_for_the_cpu(suffix):
    """The small ones. The others' row lengths come with few rows, and the types take turns at them."""
    small, shortened = [], {}
    for line in unit_cases(suffix):
        shape = line.split()[2]
        *rows, length = map(int, shape.split("x"))
        if math.prod(rows) * length < 300_000:
            small.append(line)
        else:
            shortened[line.replace(shape, f"{50_000 // length | 1}x{length}")] = length
    by_length = sorted(shortened, key=shortened.get)
    return small + by_length[SUFFIXES.index(suffix) :: len(SUFFIXES)]


@pytest.mark.thorough
@pytest.mark.parametrize(("suffix", "wave"), list(zip(SUFFIXES, [64, 32, 64], strict=True)))
def test_the_small_unit_cases_and_the_others_row_lengths(mdriver, suffix, wave):
    assert len(set(unit_cases(suffix))) == 66
    lines = cases_for_the_cpu(suffix)
    records = mdriver.env(MDRIVER_CPU_WAVE=wave).assert_every_pass(lines, "-- -i 1")
    assert [record["pass"] for record in records] == ["fwd", "bwd"] * len(lines)
    limit = {"": 1.5e-6, "fp16": 8.2e-3, "bfp16": 6.56e-2}[suffix]
    assert max(check["rms"] for record in records for check in record["checks"]) < limit


@pytest.mark.gpu_only
@pytest.mark.parametrize("mode", [4, 5])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_all_unit_cases(mdriver, suffix, mode):
    lines = [line for line in unit_cases(suffix) if line.endswith(f"-m {mode}")]
    assert len(mdriver.assert_every_pass(lines, "--threads 3 -- -i 1")) == 66


@pytest.mark.gpu_only
def test_millions_of_short_rows_from_the_field(mdriver):
    result = mdriver("t5layernorm --input 128x256x512x11 -F 1 -m 5 -t 1 -i 1").assert_passed()
    assert result.lines[-1].startswith("Forward T5LayerNorm rstd Verifies OK")
