"""gemm: its reference, solvers, verdicts and text."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import HOPPER, config_lines, in_every_type

from mdriver.commands.lib.request import read_request
from mdriver.host_ref.gemm import GemmReference
from mdriver.host_ref.gemm.tiling import Tiling
from mdriver.kernels.gemm import SOLVERS
from mdriver.runtime.amd.targets import profile

gpu, gpu_only, thorough = pytest.mark.gpu, pytest.mark.gpu_only, pytest.mark.thorough
LINES = config_lines("gemm.txt")
SMALL = "gemm{} -m 24 -n 40 -k 56"
DIRECT, RESULT = "kernels/gemm/direct.hip", "kernels/gemm/result.h"
TINY_BLOCKS = ("host_ref/gemm/tiling.py", "4 * WINDOW_ELEMENTS, 2 * WINDOW_ELEMENTS", "200, 100")


def problem_of(line):
    (problem,) = read_request(line.split()).problems
    return problem


def solver_named(name):
    return next(solver for solver in SOLVERS if solver.name == name)


def test_the_reference_agrees_with_pytorch_in_float64(mdriver):
    torch = pytest.importorskip("torch")
    lines = [f"{SMALL.format('')} {flags}" for flags in ("-b 3", "-u 1 -A -3 -B 0.25", "-v 1 -C 1 -A 0 -B 2")]
    dumps = mdriver.patched(TINY_BLOCKS).dumps(lines, "--solver direct -- -i 3")
    for problem, dump in zip(map(problem_of, lines), dumps, strict=True):
        a, b, c = (torch.tensor(dump[name], dtype=torch.float64) for name in "abc")
        old = torch.tensor(dump["old_c"], dtype=torch.float64) if problem.beta else c
        expected = torch.baddbmm(old, a, b, alpha=problem.alpha, beta=problem.beta)
        assert (c - expected).abs().max() < 1e-6 * expected.abs().max() and old.abs().min() > 0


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


@gpu
def test_the_tiled_solvers(mdriver):
    lines = [f"{LINES[n]} --solver matrix" for n in (6, -2)] + [f"{LINES[8]} --solver vector"]
    assert mdriver.assert_all_pass(lines, "-- -i 1 -~ 2")[1]["further_checks"][0]["exact"]


@gpu
@pytest.mark.parametrize("lines", [pytest.param(LINES[::2], marks=thorough), pytest.param(LINES, marks=gpu_only)])
def test_every_path_of_every_solver(mdriver, lines):
    records = mdriver.assert_every_pass(lines, "--solver all -- -i 1 -~ 2")
    assert {record["solver"] for record in records} >= {solver.name for solver in SOLVERS if solver.portable}


@gpu
@thorough
def test_waves_of_32_wide_offsets_bands_and_split_sums(mdriver):
    edits = (
        ("kernels/gemm/product.py", "_NARROW_COUNT = 2**31", "_NARROW_COUNT = 0"),
        ("kernels/gemm/tiling.py", "self._band_height(device)", "2"),
        ("kernels/gemm/solver.py", "whole.splits(solver.longest_part,", "whole.splits(64,"),
    )
    lines = [f"gemmfp16 -m 300 -n 130 -k 70 -u 1 -B 2 --solver {solver}" for solver in ("matrix", "vector")]
    records = mdriver.patched(*edits).env(MDRIVER_CPU_WAVE=32).assert_all_pass(lines, "-- -i 2 -J 1")
    assert all(record["variant"]["parts"] > 1 for record in records)


def drawn_lines(longest, bases=("gemm", "gemmfp16", "gemmbfp16")):
    length = st.integers(1, longest) | st.integers(1, longest // 8).map(lambda n: 8 * n) | st.integers(1, 9)
    switch, factor = st.integers(0, 1), st.sampled_from([1, 0, -0.5, 300, 1e-3])
    line = "{} -b {} -m {} -n {} -k {} -C {} -u {} -v {} -A {} -B {}".format
    return st.builds(line, st.sampled_from(bases), st.integers(1, 3), *[length] * 3, *[switch] * 3, factor, factor)


@gpu
@pytest.mark.parametrize(
    ("longest", "count"), [pytest.param(150, 3, marks=thorough), pytest.param(1200, 24, marks=gpu_only)]
)
def test_random_problems(mdriver, longest, count):
    @settings(max_examples=2)
    @given(st.lists(drawn_lines(longest), min_size=count, max_size=count, unique_by=problem_of))
    def check(lines):
        mdriver.assert_every_pass(lines, "--solver all -- -i 1")

    check()


EVERY_PLAN = """
    import sys
    from mdriver.cli import main
    from mdriver.kernels.gemm import solver

    ranked = solver._ranked
    def one(*given):
        kinds = {(tiling.tile, tiling.stacked): (ns, tiling) for ns, tiling in reversed(ranked(*given))}
        return [kinds[sorted(kinds)[given[1].depth // 8 % len(kinds)]]]

    solver._ranked = one
    main()
"""


@gpu
@gpu_only
@pytest.mark.parametrize("solver", ["hopper", "matrix", "vector"])
def test_every_tile(mdriver, solver):
    if solver == "hopper" and "sm_90" not in mdriver("info").out:
        pytest.skip("this is no Hopper GPU")
    lines = [f"gemmfp16 -b 2 -m 1160 -n 1000 -k {8 * n} -u {n % 3 // 2} -v 1" for n in range(64, 96)]
    mdriver.write("lines.txt", "\n".join(lines))
    result = mdriver.python(EVERY_PLAN, *f"batch lines.txt --solver {solver} --in-process --json - -- -i 1".split())
    assert {record["status"] for record in result.records} == {"passed"}
    assert len({record["variant"]["tile"] for record in result.records}) >= 5


@gpu
@gpu_only
def test_over_two_to_the_31_elements(mdriver):
    lines = ["gemmfp16 -m 66000 -n 33000 -k 24 --check sampled", "gemmbfp16 -m 1100001 -n 8 -k 2001 -u 1"]
    assert all(record["bytes"] > 2**32 for record in mdriver.assert_all_pass(lines, "-- -i 1"))


@gpu
@thorough
def test_pytorch_passes(mdriver):
    pytest.importorskip("torch")
    mdriver.assert_all_pass(LINES, "--solver torch -- -i 1")


def test_a_lost_term_fails_in_each_type(mdriver):
    edit = (DIRECT, "Offset term = 0;", "Offset term = offset == 77;")
    records = mdriver.assert_caught([edit], in_every_type(SMALL), "--solver direct -- -i 1")
    assert [record["checks"][0]["wrong"] for record in records] == [1, 1, 1]


@thorough
@pytest.mark.parametrize(
    ("edit", "lines"),
    [
        ((RESULT, "math::fma(beta,", "math::fma(1.0f,"), in_every_type(SMALL + " -B 0.9 -A 50")),
        ((DIRECT, "math::fma(factor,", "math::fma(1.00002f * factor,"), [SMALL.format("")]),
        ((DIRECT, "total += sum;", "total = rounded<TYPE>(total + sum);"), ["gemmfp16 -m 24 -n 40 -k 4000"]),
        ((DIRECT, "Offset term = 0;", "Offset term = offset == 3;"), ["gemmfp16 -m 2 -n 2 -k 400000"]),
    ],
    ids=["beta ignored", "fp32 with five digits", "parts added in fp16", "one term lost among many"],
)
def test_subtler_faults(mdriver, edit, lines):
    mdriver.assert_caught([edit], lines, "--solver direct -- -i 1")


def test_the_checksum_sees_what_the_samples_miss(mdriver):
    line = "gemm -b 2 -m 70 -n 51 -k 30 -C 1 -B 2 --check sampled --solver direct -i 1"
    mdriver.patched(TINY_BLOCKS)(line).assert_passed().assert_lines(r"Check: sampled, \d+ of 7140 elements; checksum.*")
    result = mdriver.patched(TINY_BLOCKS, (DIRECT, "Offset term = 0;", "Offset term = offset == 5000;"))(line)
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
    assert sum(block.shape[across_runs] for block in blocks) < 66000 * 33000 / 4000


def test_the_limit_follows_k_and_large_products_are_sampled():
    small, deep, large = (
        GemmReference(problem_of(f"gemm {f}"), 1) for f in ("", "-k 51200", "-m 9000 -n 9000 -k 9000")
    )
    assert (small.rms_limit, deep.rms_limit) == pytest.approx((1e-6, 1e-5))
    assert (small.sampled, deep.sampled, large.sampled) == (False, False, True)


def test_the_lines_of_a_field_report(mdriver):
    mdriver("gemm -n 700 -m 161 -k 32 -F 1 -V 1 -t 1 -i 1").assert_passed().assert_lines(
        r"GPU Kernel Time Gemm Elapsed: \d+\.\d{6} ms",
        r"Forward GEMM Verifies on CPU and GPU \(err=0\.000000\)",
        "Check: full, all 112700 elements",
    )


@gpu
def test_it_verifies_with_no_flags(mdriver):
    result = mdriver("gemm").assert_passed().assert_lines("Forward GEMM Verifies on CPU and GPU .*")
    assert "Elapsed" not in result.out


def test_refusals(mdriver):
    mdriver.assert_all_refused({"gemm -F 2": "no backward pass", "gemm -k 0": "at least 1", "gemm -A x": "a number"})
    causes = {"gemm --solver matrix": "fp16 and bf16", "gemmfp16 --solver hopper": "Hopper GPU"}
    mdriver.assert_all_refused(causes, "unsupported")


@pytest.mark.parametrize("arch", [pytest.param(target, marks=thorough) for target in ("gfx90a", "gfx942", "gfx1100")])
def test_amd_code_has_no_spills_at_odd_sizes(arch):
    from mdriver.runtime.amd import code_object
    from mdriver.runtime.amd.compiler import AmdCompiler

    large, small = "gemmfp16 -m 4001 -n 4003 -k 4005 -u 1 -B 1", "gemm -m 67 -n 35 -k 77 -b 3 -v 1"
    for name, line in [("matrix", large), ("vector", large), ("vector", small)]:
        kernel = solver_named(name).plan(problem_of(line), profile(arch, 64)).launches[-1].kernel
        facts = code_object.describe(AmdCompiler(arch).compile(kernel)).kernel(kernel.name)
        assert (facts.vector_spills, facts.scalar_spills, facts.scratch_bytes) == (0, 0, 0)


@pytest.mark.parametrize(("name", "arch"), [("hopper", "sm_90"), pytest.param("matrix", "sm_80", marks=thorough)])
def test_they_compile_with_nvrtc(name, arch):
    pytest.importorskip("cuda.bindings.nvrtc")
    from mdriver.runtime.cuda import NvrtcCompiler

    problem = problem_of("gemmfp16 -m 8192 -n 8192 -k 8192")
    for launch in solver_named(name).plan(problem, dataclasses.replace(HOPPER, arch=arch)).launches:
        assert launch.kernel.name.encode() in NvrtcCompiler(arch).compile(launch.kernel)
