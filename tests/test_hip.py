"""The hip back end, through the real hip-python, on a stand-in runtime. No AMD machine code runs here."""

import dataclasses
import shutil
import subprocess

import numpy as np
import pytest
from support import ROOT, SMALL

STANDIN = ROOT / "tests/hip_standin"
ELF_MACHINES = {"gfx90a": 0x3F, "gfx942": 0x4C, "gfx950": 0x4F, "gfx1100": 0x41, "gfx1201": 0x4E}  # EF_AMDGPU_MACH


@pytest.fixture(scope="session")
def rocm(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("the stand-in runtime needs a C compiler")
    folder = tmp_path_factory.mktemp("rocm")
    (folder / "lib").mkdir()
    subprocess.run(
        ["cc", "-shared", "-fPIC", STANDIN / "libamdhip64.c", "-o", folder / "lib/libamdhip64.so"], check=True
    )
    return folder


@pytest.fixture
def hip(mdriver, rocm):
    driver = mdriver.env(MDRIVER_BACKEND=None, ROCM_PATH=rocm, LD_LIBRARY_PATH=rocm / "lib", STANDIN_LOG="calls.log")
    return dataclasses.replace(driver, program=(STANDIN / "launcher.py",))


def calls(driver):
    return [line.split() for line in (driver.folder / "calls.log").read_text().splitlines()]


def test_main_job_picks_hip_and_releases_everything(hip):
    result = hip("bnorm -n 32 -c 64 -F 1 -V 1 -t 1 -i 2").assert_passed()
    assert "Device: hip, Stand-in 0 (gfx942); kernels by mdriver, solver team" in result.lines
    assert "; ROCm: 6.3.42134; " in result.out and result.lines[-1] == "Forward Batch Norm Verifies on CPU and GPU."
    assert calls(hip)[-1] == ["leaked", "0"]


@pytest.mark.parametrize("arch", ELF_MACHINES)
def test_every_kernel_compiles_for_the_target_and_passes(hip, tmp_path, arch):
    target = hip.env(STANDIN_ARCH=arch)
    lines = [*(ROOT / "configs/smoke.txt").read_text().splitlines(), f"{SMALL} -f 2 --cold --floor"]
    lines = [line for line in lines if line.startswith("bnorm")]
    assert {record["arch"] for record in target.assert_all_pass(lines, "-- -i 1")} == {arch}
    assert calls(hip)[-1] == ["leaked", "0"]

    from mdriver import kernels
    from mdriver.runtime.zig import AmdCompiler

    image = AmdCompiler(arch).compile(kernels.kernel("support/hold.hip", "hold"))
    assert (image[:4], image[18], image[48]) == (b"\x7fELF", 224, ELF_MACHINES[arch])  # 224 is EM_AMDGPU


def test_a_sample_is_queued_behind_the_flush_and_the_hold(hip):
    record = hip.record(f"{SMALL} -V 0 -i 2 --cold")
    assert record["timing"] == {"clock": "events", "hold": "held", "cache": "cold", "graph": False}
    names = [name for name, _ in calls(hip) if name != "hipModuleLaunchKernel"]
    sample = [
        "flush",
        "hold",
        "hipEventRecord",
        "bnorm_forward",
        "hipEventRecord",
        "hipStreamSynchronize",
        "hipEventElapsedTime",
    ]
    warm_up = names.index("bnorm_forward")
    assert names[warm_up:][:16] == ["bnorm_forward", "hipStreamSynchronize", *sample, *sample]
    assert "hipMemcpy" not in names, "with -V 0 no data is copied"


def test_no_hold(hip):
    assert hip.record(f"{SMALL} --no-hold")["timing"]["hold"] == "off"
    assert not any(name == "hold" for name, _ in calls(hip))


def test_a_hold_that_times_out_falls_back_and_says_so(hip, tmp_path):
    result = hip.env(STANDIN_EAGER=1)(f"{SMALL} -i 4 --json r.jsonl").assert_passed()
    assert "Note: holding the stream timed out" in result.out
    assert '"hold": "timed out"' in (tmp_path / "r.jsonl").read_text()
    assert sum(name == "hipEventElapsedTime" for name, _ in calls(hip)) == 4


def test_graph_is_captured_once_and_replayed(hip):
    assert hip.record(f"{SMALL} -r 1 -J 1 -i 5")["status"] == "passed"
    names = [name for name, _ in calls(hip)]
    assert (names.count("hipStreamBeginCapture"), names.count("hipGraphLaunch"), names.count("bnorm_forward")) == (
        1,
        7,
        2,
    )
    assert calls(hip)[-1] == ["leaked", "0"]


def test_data_is_that_of_the_cpu_back_end(hip, mdriver):
    (on_hip,), (on_cpu,) = (driver.dumps([f"{SMALL} -b 1 -s 1"]) for driver in (hip, mdriver))
    for name in ("x", "dy", "scale", "saved_inv"):
        np.testing.assert_array_equal(on_hip[name], on_cpu[name])


@pytest.mark.parametrize(
    ("function", "status", "name"),
    [
        ("hipMalloc", 2, "hipErrorOutOfMemory"),
        ("hipHostMalloc", 2, "hipErrorOutOfMemory"),
        ("hipModuleLoadData", 200, "hipErrorInvalidImage"),
        ("hipModuleLaunchKernel", 719, "hipErrorLaunchFailure"),
        ("hipStreamSynchronize", 700, "hipErrorIllegalAddress"),
        ("hipMemcpy", 1, "hipErrorInvalidValue"),
        ("hipEventElapsedTime", 600, "hipErrorNotReady"),
        ("hipGraphLaunch", 1, "hipErrorInvalidValue"),
        ("hipFree", 1, "hipErrorInvalidValue"),
        ("hipStreamCreate", 54321, "54321"),
    ],
)
def test_every_status_is_checked(hip, function, status, name):
    result = hip.env(STANDIN_FAIL=f"{function}:{status}")(f"{SMALL} -J 1").assert_refused(4, function, name)
    assert "FAILED" in result.out and "Verifies" not in result.out


def test_too_large_is_refused_before_any_allocation(hip):
    hip("bnorm -n 1024 -c 1024 -m 1").assert_refused(4, "device memory: 8.0 GiB needed, 3.0 GiB free")
    assert not any(name == "hipMalloc" for name, _ in calls(hip))


def test_choosing_a_device(hip):
    two = hip.env(STANDIN_DEVICES=2)
    assert two.record(f"{SMALL} --device 1")["device"] == "Stand-in 1"
    assert {number for name, number in calls(hip) if name == "hipSetDevice"} == {"1"}
    two(f"{SMALL} --device 2").assert_refused(4, "no hip device 2")
    assert "  1: Stand-in 1 (gfx942), 3 compute units, wave 64, 4.0 GiB" in two("info").lines


def test_a_runtime_without_a_device_never_falls_back(hip):
    broken = hip.env(STANDIN_DEVICES=0)
    broken(SMALL).assert_refused(4, "a HIP runtime loads", "hipErrorNoDevice", "--backend cpu")
    broken(f"{SMALL} --backend cpu").assert_passed()


def test_a_peer_built_for_another_device_is_refused(hip, torch):
    if torch.version.hip:
        pytest.skip("this PyTorch is built for ROCm")
    hip(f"{SMALL} --peer").assert_refused(4, "not built for the hip back end")
