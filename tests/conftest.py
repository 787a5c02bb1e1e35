import os

import pytest
from hypothesis import HealthCheck, settings
from support import Driver

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_UNWANTED = (
    "MDRIVER_",
    "MIOPEN_",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "FORCE_COLOR",
    "PYTHONDONTWRITEBYTECODE",
)


def pytest_addoption(parser):
    parser.addoption(
        "--gpu", choices=["hip", "cuda"], help="run the tests marked gpu, and only those, on this back end"
    )
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


def pytest_collection_modifyitems(config, items):
    on_gpu = bool(config.getoption("--gpu"))
    unwanted = [item for item in items if not item.get_closest_marker("gpu")] if on_gpu else []
    unwanted += [] if on_gpu else [item for item in items if item.get_closest_marker("gpu_only")]
    config.hook.pytest_deselected(items=unwanted)
    items[:] = [item for item in items if item not in unwanted]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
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
        "MDRIVER_CACHE_DIR": str(shared_by_workers / "cache"),
        "MDRIVER_CPU_SHUFFLE": "1",
        "PYTHONPATH": str(pytestconfig.rootpath),
    }


@pytest.fixture
def mdriver(environment, tmp_path):
    return Driver({**environment, "MDRIVER_TUNING_DB": str(tmp_path / "tuning.db")}, tmp_path)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")
