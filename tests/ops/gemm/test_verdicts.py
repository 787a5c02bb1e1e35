"""gemm's reference and checksums, and faults planted in its kernels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdriver.core.conditions import Conditions
from mdriver.host_ref.gemm import GemmReference
from mdriver.host_ref.gemm.tiling import Tiling
from tests.ops.gemm import injections as gemm_injections
from tests.ops.gemm.cases import CASES, LOST_TERM, SHAPE
from tests.support.cases import assert_as_reference
from tests.support.lines import in_every_type, problem_of

SMALL_GEMM = f"gemm{{}} {SHAPE}"


def test_the_reference_agrees_with_pytorch_in_tiny_blocks(mdriver, torch):
    driver = mdriver.injecting(gemm_injections.use_tiny_reference_blocks)
    assert_as_reference(driver, torch, CASES, CASES.compared, "-- -i 3")


DIRECT, RESULT = "gemm/direct.hip", "gemm/result.h"


def test_a_lost_term_fails_in_each_type(mdriver):
    records = mdriver.assert_caught([LOST_TERM], in_every_type(SMALL_GEMM), "--solver direct -- -i 1")
    assert [record["checks"][0]["wrong"] for record in records] == [1, 1, 1]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("edit", "lines"),
    [
        ((RESULT, "math::fma(beta,", "math::fma(1.0f,"), in_every_type(SMALL_GEMM + " -B 0.9 -A 50")),
        ((DIRECT, "math::fma(factor,", "math::fma(1.00002f * factor,"), [SMALL_GEMM.format("")]),
        ((DIRECT, "total += sum;", "total = rounded<TYPE>(total + sum);"), ["gemmfp16 -m 24 -n 40 -k 4000"]),
        ((DIRECT, "Offset term = 0;", "Offset term = offset == 3;"), ["gemmfp16 -m 2 -n 2 -k 400000"]),
    ],
    ids=["beta ignored", "fp32 with five digits", "parts added in fp16", "one term lost among many"],
)
def test_subtler_faults(mdriver, edit, lines):
    mdriver.assert_caught([edit], lines, "--solver direct -- -i 1")


def test_the_checksum_sees_what_the_samples_miss(mdriver):
    line = "gemm -b 2 -m 70 -n 51 -k 30 -C 1 -B 2 --check sampled --solver direct -i 1"
    driver = mdriver.injecting(gemm_injections.use_tiny_reference_blocks)
    driver(line).assert_passed().assert_lines(r"Check: sampled, \d+ of 7140 elements; checksum.*")
    result = driver.planted((DIRECT, "Offset term = 0;", "Offset term = offset == 5000;"))(line)
    assert result.code == 1
    result.assert_lines("Forward GEMM FAILED: .*", "  wrong checksums: 1 of .*", "  reproduce: .* --check sampled .*")


@settings(max_examples=25)
@given(st.integers(1, 3), st.integers(1, 5000), st.integers(1, 5000), st.integers(1, 10**6))
def test_the_folds_hold_each_block_once(batches, m, n, k):
    tiling = Tiling(problem_of(f"gemm -b {batches} -m {m} -n {n} -k {k}"), to_fold=True)
    folded = [block for fold in tiling.folds(seed=1) for _, block in fold.of_c()]
    assert len(folded) == len(set(folded)) and set(folded) == set(tiling.blocks())
    assert sum(np.prod(block.shape) for block in folded) == batches * m * n


@pytest.mark.parametrize(("order", "across_runs"), [(0, 1), (1, 2)])
def test_a_wide_result_is_read_in_long_runs(order, across_runs):
    blocks = Tiling(problem_of(f"gemmfp16 -m 66000 -n 33000 -k 24 -C {order}"), to_fold=True).blocks()
    assert sum(block.shape[across_runs] for block in blocks) < 66000 * 33000 / 400


def test_the_limit_follows_k_and_large_products_are_sampled():
    small, deep, large = (
        GemmReference(problem_of(f"gemm {f}"), Conditions(1)) for f in ("", "-k 51200", "-m 9000 -n 9000 -k 9000")
    )
    assert (small.rms_limit, deep.rms_limit) == pytest.approx((1e-6, 1e-5))
    assert (small.sampled, deep.sampled, large.sampled) == (False, False, True)
