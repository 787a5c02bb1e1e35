"""mdriver info --selftest"""

import pytest

from mdriver.runtime.amd import code_object, targets
from tests.support import injections
from tests.support.amd_interpreter.profile import profiles_of
from tests.support.tiers import thorough

HOST, CLANG = "lib/include/arch/host.h", "lib/include/arch/clang.h"


def failed(result):
    return {line[8:23].strip() for line in result.lines if line.startswith("FAILED")}


@pytest.mark.gpu
@pytest.mark.parametrize("wave", [32, thorough(64)])
def test_it_passes_and_says_where(mdriver, wave):
    result = mdriver.env(MDRIVER_CPU_WAVE=wave, HSA_XNACK=1, MY_TOKEN="secret")("info --selftest").assert_passed()
    assert result.lines[-1] == "14 of 14 checks passed"
    assert [line.split(":")[0] for line in result.lines[1:7]] == [
        "system",
        "packages",
        "variables",
        "device",
        "runtime",
        "sizes",
    ]
    assert "HSA_XNACK=1" in result.out and "secret" not in result.out


def test_each_planted_fault_fails_its_own_check(mdriver):
    faulty = mdriver.injecting(injections.spoil_the_cpus_memset_and_clock).planted(
        (
            "lib/include/hip/detail/threads.h",
            "gridDim, executor::current->block->grid)",
            "gridDim, dim3(executor::current->block->grid.x, 2, 4))",
        ),
        (HOST, "thread ^ mask;", "thread + mask;"),
        (HOST, "{ executor::stop(executor::AT_BARRIER, line); }", "{}"),
        (CLANG, "bits + 0x7FFF + (bits >> 16 & 1)", "bits + 0x8000"),
        ("lib/include/pack.h", "= u16(words[0]);", "= u16(words[0] + 1);"),
        (HOST, "1.0f / __builtin_sqrtf", "1.00001f / __builtin_sqrtf"),
        ("lib/include/hip/detail/atomics.h", "builtin(address, value,", "builtin(address, value + 1,"),
        ("lib/include/sums.h", "return all_new;", "return true;"),
    )
    result = faulty("info --selftest --threads 8")
    assert result.code == 1 and result.lines[-1] == "1 of 14 checks passed", result.out
    assert "stream hold" not in failed(result) and "shuffle_xor number 257 is 2.0, not 0.0" in result.out


@pytest.mark.thorough
def test_on_hip_a_crash_costs_one_check(hip):
    result = hip.env(STANDIN_FAIL="check_shuffles:abort")("info --selftest")
    assert result.code == 4 and failed(result) == {"shuffles"} and "kernel check_shuffles: " in result.out
    assert "device: hip 0 of 1, Stand-in 0 (gfx942)" in result.lines


@pytest.mark.thorough
def test_a_flag_that_a_running_kernel_cannot_see(hip):
    result = hip.env(STANDIN_EAGER=1, STANDIN_CLOCK_KHZ=25_000)("info --selftest")
    assert result.code == 1 and failed(result) == {"stream hold", "timer"}  # its clock is not what it says


@pytest.mark.thorough
def test_a_radeons_inexact_sums_pass_and_its_wrong_layouts_and_shuffles_do_not(interpreted):
    healthy = interpreted("gfx1100")
    healthy("info --selftest").assert_passed().assert_lines(r"ok +matrix product .*, within 0\.0\d+ of the exact sums")
    faulty = healthy.planted(
        ("lib/include/arch/clang_matrix.h", "2 * i + lane_index() / TILE", "2 * i + 1 - lane_index() / TILE"),
        ("lib/include/arch/amd_shuffles.h", "LOW = 0x76543210", "LOW = 0x76543201"),
    )
    result = faulty("info --selftest")
    assert result.code == 1 and failed(result) == {"matrix product", "shuffles"}


@pytest.mark.thorough
@pytest.mark.parametrize("arch", ["gfx950", "gfx1201"])
def test_each_block_of_its_team_fills_a_compute_unit(interpreted, arch):
    launch = next(one for one in profiles_of(interpreted(arch), "info --selftest") if one.kernel == "check_mailbox")
    facts, threads = code_object.describe(launch.image).kernel(launch.kernel), launch.threads[0]
    waves = targets.occupancy(arch, threads, facts.vector_registers, facts.scalar_registers, launch.lds_bytes)
    assert launch.blocks[0] > 1 and waves * 4 * targets.profile(arch, 1).wave == threads


def test_a_team_that_cannot_assemble_fails_only_its_own_check(mdriver):
    result = mdriver.env(MDRIVER_CPU_WAVE=32).with_teams_of(8)("info --selftest --threads 2")
    assert result.code == 4 and failed(result) == {"mailbox"} and "compute units are masked off" in result.out


def test_without_a_device_the_host_is_still_described(hip):
    result = hip.env(STANDIN_DEVICES=0)("info --selftest").assert_refused(4, "finds no device")
    assert result.lines[2].startswith("packages: Python ")
