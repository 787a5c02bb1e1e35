"""Choosing a back end, the kernel cache, and the host's limits."""

import os

import numpy as np
import pytest
from cases import TYPES
from support import HOPPER, SMALL

from mdriver.base import machine


@pytest.fixture
def no_gpu(mdriver):
    """Neither vendor's package imports, whatever this machine has."""
    no_runtime = ("runtime/amd/library.py", '"libamdhip64.so"', '"libabsent.so"')
    driver = mdriver.patched(("runtime/backends.py", '"/dev/kfd")', '"kfd")'), no_runtime)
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
    on_a_mac = mdriver.patched(
        ("runtime/backends.py", "(platform.system(), platform.machine())", '("Darwin", "arm64")')
    )
    on_a_mac(SMALL).assert_refused(4, "Linux x86-64 only")


def test_cache_is_reused_and_rebuilt_when_damaged(mdriver, tmp_path):
    own = mdriver.env(MDRIVER_CACHE_DIR="cache", PATH="")  # and no program of the system's is needed
    own(SMALL).assert_passed()
    files = {path: (path.read_bytes(), path.stat().st_ino) for path in (tmp_path / "cache").iterdir()}
    assert len(files) == 3
    own(SMALL).assert_passed()
    assert {path: path.stat().st_ino for path in files} == {path: inode for path, (_, inode) in files.items()}
    for (path, (content, _)), kept in zip(files.items(), (0, 20, 2000), strict=True):
        path.write_bytes(content[:kept])
    own(SMALL).assert_passed()
    assert all(path.stat().st_size == len(content) for path, (content, _) in files.items())


def test_runs_without_a_home(mdriver):
    unset = dict.fromkeys(("MDRIVER_CACHE_DIR", "MDRIVER_TUNING_DB", "XDG_CACHE_HOME", "XDG_DATA_HOME"))
    mdriver.env(HOME="/dev/null/home", **unset)(SMALL).assert_passed()


@pytest.mark.thorough
def test_processors_without_avx2_convert_alike(mdriver):
    old = mdriver.patched(("runtime/cpu/compiler.py", '{"avx2",', '{"no such feature",'))
    lines = [f"{base} -n 16 -c 6 -m 1 {act}" for base in TYPES[1:3] for act in ("-f 2 -y 1e-4", "-f 6 -x 3 -z 9")]
    for plain, usual in zip(old.dumps(lines), mdriver.dumps(lines), strict=True):
        for name in ("x", "y"):
            np.testing.assert_array_equal(plain[name], usual[name])


def test_kernels_compile_with_nvrtc():
    pytest.importorskip("cuda.bindings.nvrtc")
    from mdriver.commands.lib.request import read_request
    from mdriver.harness import selftest
    from mdriver.kernels import support
    from mdriver.kernels.bnorm import Stream, Team
    from mdriver.runtime.cuda import NvrtcCompiler

    kernels = [selftest.kernels(HOPPER)[0], support.matrix_peak(HOPPER, "fp16")[0].kernel]
    for flags, solver in (("-F 1 -s 1 -r 1", Team()), ("-F 2 -r 1 -f 2", Stream()), ("-b 1 -s 1", Team())):
        (problem,) = read_request(f"bnormfp16 -n 128 -c 64 -H 56 -W 56 -m 1 {flags}".split()).problems
        kernels += [launch.kernel for launch in solver.plan(problem, HOPPER).launches]
    for kernel in kernels:
        assert kernel.name.encode() in NvrtcCompiler(HOPPER.arch).compile(kernel)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {
                "job/step/cpu.max": "max 100000",
                "job/step/memory.max": "max",
                "job/cpu.max": "50000 100000",
                "job/memory.max": "1000",
                "job/memory.current": "700",
                "job/memory.stat": "anon 500\ninactive_file 200\n",
            },
        ),
        (
            "4:cpu,cpuacct:/outside\n3:memory:/outside",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "100000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "1000",
                "memory/memory.usage_in_bytes": "500",
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_cgroup_limits(monkeypatch, tmp_path, membership, files):
    for name, text in {"self/cgroup": membership, "meminfo": "MemAvailable: 64 kB", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "PROC", tmp_path)
    monkeypatch.setattr(machine, "CGROUP_ROOT", tmp_path)
    assert (machine.usable_cores(), machine.free_memory()) == (1, 500)


def test_threads_follow_the_option_and_the_affinity(mdriver):
    assert mdriver.record(f"{SMALL} --threads 3")["compute_units"] == 3
    one_core = mdriver(f"{SMALL} --json -", preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]))
    assert one_core.records[0]["compute_units"] == 1
