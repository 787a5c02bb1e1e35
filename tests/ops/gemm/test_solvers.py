"""gemm's solvers, on every path."""

import dataclasses

import pytest

from mdriver.kernels.gemm import SOLVERS
from mdriver.runtime.amd.targets import profile
from tests.ops.gemm import injections as gemm_injections
from tests.ops.gemm.cases import random_lines
from tests.support.cases import assert_random_lines_pass
from tests.support.devices import HOPPER, amd_code_without_spills, assert_nvrtc_compiles
from tests.support.lines import config_lines, problem_of
from tests.support.tiers import thorough

LINES = config_lines("gemm.txt")


def solver_named(name):
    return next(solver for solver in SOLVERS if solver.name == name)


@pytest.mark.gpu
def test_the_tiled_solvers(mdriver):
    lines = [f"{LINES[n]} --solver matrix" for n in (6, -2)] + [f"{LINES[8]} --solver vector"]
    assert mdriver.assert_all_pass(lines, "-- -i 1 -~ 2")[1]["further_checks"][0]["exact"]


@pytest.mark.gpu
@pytest.mark.parametrize("lines", [thorough(LINES[::2]), pytest.param(LINES, marks=pytest.mark.gpu_only)])
def test_every_path_of_every_solver(mdriver, lines):
    records = mdriver.assert_every_pass(lines, "--solver all -- -i 1 -~ 2")
    assert {record["solver"] for record in records} >= {solver.name for solver in SOLVERS if solver.portable}


@pytest.mark.gpu
@pytest.mark.thorough
def test_waves_of_32_wide_offsets_bands_and_split_sums(mdriver):
    driver = mdriver.injecting(gemm_injections.use_wide_offsets_bands_and_short_splits)
    lines = [f"gemmfp16 -m 300 -n 130 -k 70 -u 1 -B 2 --solver {solver}" for solver in ("matrix", "vector")]
    records = driver.env(MDRIVER_CPU_WAVE=32).assert_all_pass(lines, "-- -i 2 -J 1")
    assert all(record["variant"]["parts"] > 1 for record in records)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("longest", "count"),
    [thorough(150, 5), pytest.param(1200, 47, marks=pytest.mark.gpu_only)],
)
def test_random_problems_with_every_solver(mdriver, longest, count):
    assert_random_lines_pass(mdriver, random_lines(longest), count, seed=9, options="--solver all")


@pytest.mark.gpu
@pytest.mark.gpu_only
@pytest.mark.parametrize("solver", ["hopper", "matrix", "vector"])
def test_every_tile(mdriver, solver):
    if solver == "hopper" and "sm_90" not in mdriver("info").out:
        pytest.skip("this is no Hopper GPU")
    lines = [f"gemmfp16 -b 2 -m 1160 -n 1000 -k {8 * n} -u {n % 3 // 2} -v 1" for n in range(64, 96)]
    driver = mdriver.injecting(gemm_injections.choose_the_tile_by_the_depth)
    records = driver.assert_all_pass(lines, f"--solver {solver} -- -i 1")
    assert len({record["variant"]["tile"] for record in records}) >= 5


@pytest.mark.gpu
@pytest.mark.gpu_only
def test_over_two_to_the_31_elements(mdriver):
    lines = ["gemmfp16 -m 66000 -n 33000 -k 24 --check sampled", "gemmbfp16 -m 1100001 -n 8 -k 2001 -u 1"]
    assert all(record["bytes"] > 2**32 for record in mdriver.assert_all_pass(lines, "-- -i 1"))


@pytest.mark.gpu
@pytest.mark.thorough
def test_pytorch_passes(with_torch):
    with_torch.assert_all_pass(LINES, "--solver torch -- -i 1")


@pytest.mark.parametrize("arch", [thorough(target) for target in ("gfx90a", "gfx942", "gfx1100")])
def test_amd_code_has_no_spills_at_odd_sizes(arch):
    large, small = "gemmfp16 -m 4001 -n 4003 -k 4005 -u 1 -B 1", "gemm -m 67 -n 35 -k 77 -b 3 -v 1"
    for name, line in [("matrix", large), ("vector", large), ("vector", small)]:
        kernel = solver_named(name).plan(problem_of(line), profile(arch, 64)).launches[-1].kernel
        amd_code_without_spills(kernel, arch)


@pytest.mark.parametrize(("name", "arch"), [("hopper", "sm_90"), thorough("matrix", "sm_80")])
def test_they_compile_with_nvrtc(name, arch):
    plan = solver_named(name).plan(
        problem_of("gemmfp16 -m 8192 -n 8192 -k 8192"), dataclasses.replace(HOPPER, arch=arch)
    )
    assert_nvrtc_compiles([launch.kernel for launch in plan.launches], arch)
