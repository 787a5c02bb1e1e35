import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from support import ROOT, Driver

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],  # shrinking takes minutes where each example is a process
)
settings.load_profile("seeded")

_UNWANTED = (
    "MDRIVER_",
    "MIOPEN_",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "STANDIN_",
    "FORCE_COLOR",
    "PYTHONDONTWRITEBYTECODE",
)


def pytest_addoption(parser):
    parser.addoption(
        "--gpu", choices=["hip", "cuda"], help="run the tests marked gpu, and only those, on this back end"
    )
    parser.addoption("--thorough", action="store_true", help="run the tests marked thorough, and only those")
    parser.addoption("--kernel-cache", help="keep compiled kernels in this folder, an absolute path, for further runs")
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


def pytest_collection_modifyitems(config, items):
    def wanted(item):
        marks = {mark.name for mark in item.iter_markers()}
        if config.getoption("--gpu"):
            return "gpu" in marks
        return "gpu_only" not in marks and ("thorough" in marks) == config.getoption("--thorough")

    unwanted = [item for item in items if not wanted(item)]
    config.hook.pytest_deselected(items=unwanted)
    items[:] = [item for item in items if item not in unwanted]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips") and not item.get_closest_marker("outside_data"):
        report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def environment(pytestconfig, tmp_path_factory):
    """Shuffled thread order throughout, so that a missing barrier fails whichever test meets it."""
    base = tmp_path_factory.getbasetemp()
    shared_by_workers = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(_UNWANTED)},
        "MDRIVER_BACKEND": pytestconfig.getoption("--gpu") or "cpu",
        "MDRIVER_CACHE_DIR": str(Path(pytestconfig.getoption("--kernel-cache") or shared_by_workers) / "cache"),
        "MDRIVER_CPU_SHUFFLE": "1",
        "OPENBLAS_NUM_THREADS": "1",  # its idle threads spin as each of the many short processes starts
        "PYTHONPATH": os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]),
    }


@pytest.fixture
def mdriver(environment, tmp_path):
    """With locks of its own, or a test of a kernel that hangs would hold up all others."""
    own = {
        "MDRIVER_TUNING_DB": tmp_path / "tuning.db",
        "MDRIVER_LOCK_DIR": tmp_path.with_name(f"{tmp_path.name}-locks"),
    }
    return Driver(environment, tmp_path).env(**own)


@pytest.fixture(scope="session")
def rocm(tmp_path_factory):
    """A folder whose lib/ holds the stand-in HIP runtime."""
    if not shutil.which("cc"):
        pytest.skip("the stand-in runtime needs a C compiler")
    library = tmp_path_factory.mktemp("rocm") / "lib/libamdhip64.so"
    library.parent.mkdir()
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-pthread", ROOT / "tests/hip_standin/libamdhip64.c", "-o", library], check=True
    )
    return library.parent.parent


@pytest.fixture
def hip(mdriver, rocm):
    """mdriver on a machine with an AMD GPU, as far as hip-python can tell."""
    cache = mdriver.environment["MDRIVER_CACHE_DIR"]
    device = ["env", "-u", "CCC_OVERRIDE_OPTIONS", f"PYTHONPATH={ROOT}:{ROOT}/tests", f"MDRIVER_CACHE_DIR={cache}"]
    return mdriver.env(
        MDRIVER_BACKEND=None,
        MDRIVER_CACHE_DIR=f"{cache}-hip",
        CUDA_VISIBLE_DEVICES=None,
        ROCM_PATH=rocm,
        LD_LIBRARY_PATH=rocm / "lib",
        CCC_OVERRIDE_OPTIONS="#+-frecord-command-line",  # by which the stand-in finds a code object's source
        STANDIN_DEVICE=shlex.join([*device, sys.executable, "-m", "hip_standin"]),
        STANDIN_LOG="calls.log",
    )


@pytest.fixture
def torch():
    return pytest.importorskip("torch")
