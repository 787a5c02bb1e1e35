"""Choosing a back end."""

from pathlib import Path

import pytest

from tests.support import SMALL, injections


@pytest.fixture
def no_gpu(mdriver):
    """Neither vendor's package imports, whatever this machine has."""
    driver = mdriver.with_worker.setting("mdriver.runtime.backends._AMD_KERNEL_DRIVER", Path("kfd"))
    driver = driver.setting("mdriver.runtime.amd.library._NAMES", ["libabsent.so"])
    return driver.without("hip", "cuda", "torch").env(MDRIVER_BACKEND=None)


def test_default_is_cpu_and_info_says_what_the_others_lack(no_gpu):
    assert no_gpu.record(SMALL)["backend"] == "cpu"
    lines = no_gpu("info").assert_passed().lines
    assert any(line.startswith("hip: unavailable: the HIP runtime") and "install ROCm" in line for line in lines)
    assert any(line.startswith("cuda: unavailable: ") and "[cuda]" in line for line in lines)
    assert any(line.startswith("  0: ") and "wave 64" in line for line in lines)


@pytest.mark.parametrize("backend", ["hip", "cuda"])
def test_a_named_back_end_never_falls_back(no_gpu, backend):
    no_gpu(f"{SMALL} --backend {backend}").assert_refused(4, f"the {backend} back end is unavailable")
    no_gpu.env(MDRIVER_BACKEND=backend)(SMALL).assert_refused(4, backend)


def test_signs_of_an_amd_gpu_stop_the_fall_back(no_gpu, tmp_path):
    for variable in ("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"):
        no_gpu.env(**{variable: 0})(SMALL).assert_refused(4, variable, "--backend cpu")
    (tmp_path / "kfd").touch()
    no_gpu(SMALL).assert_refused(4, "kfd exists", "--backend cpu")


def test_peer_without_pytorch(no_gpu):
    no_gpu(f"{SMALL} --peer").assert_refused(4, "torch extra")


def test_other_systems_exit_4(mdriver):
    on_a_mac = mdriver.with_worker.injecting(injections.pretend_to_be, "Darwin", "arm64")
    on_a_mac(SMALL).assert_refused(4, "Linux x86-64 only")
