import contextlib
import gc
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # ahead of NumPy: its idle threads spin, and a fork server must have none
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every process would compile all that it imports
sys.dont_write_bytecode = False
gc.set_threshold(100_000)  # imports and examples make many objects, and few cycles
pytest.register_assert_rewrite("tests.support")

from hypothesis import HealthCheck, settings  # noqa: E402
from hypothesis.internal.conjecture import providers  # noqa: E402

from tests.support import ROOT, host, shortcuts  # noqa: E402
from tests.support.amd_interpreter import disassembly, dispatch, library  # noqa: E402
from tests.support.driver import Driver  # noqa: E402
from tests.support.fork_server import TIMEOUT_S, ForkServers  # noqa: E402
from tests.support.real_miopen import interpreters  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
if hasattr(providers, "Constants"):  # or the draws depend on the literals in whichever modules are imported so far
    providers._get_local_constants = providers.Constants

_UNWANTED = (
    *("MDRIVER_", "MIOPEN_", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "STANDIN_", "FORCE_COLOR"),
    "PYTHONUNBUFFERED",
)
_TORCH_MODULES = ("torch", "torch.fx.experimental.symbolic_shapes")  # autograd imports the second at its first call


def pytest_addoption(parser):
    parser.addoption(
        "--gpu", choices=["hip", "cuda"], help="run the tests marked gpu, and only those, on this back end"
    )
    parser.addoption(
        "--miopen", metavar="DIR", help="run the tests marked miopen, and only those. Write it as --miopen=DIR"
    )
    parser.addoption("--thorough", action="store_true", help="run the tests marked thorough, and only those")
    parser.addoption("--everywhere", action="store_true", help="run all AMD machine code on all targets, and only that")
    parser.addoption("--no-shortcuts", action="store_true", help="always start a worker, and optimise every kernel")
    parser.addoption("--kernel-cache", help="keep compiled kernels in this folder, an absolute path, for further runs")
    parser.addoption("--record-driver", help="run this MIOpenDriver of ROCm 6.4, and keep its output as the sample")
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


def pytest_configure(config):
    if (folder := config.getoption("--miopen")) and not Path(folder, "lib/libsimulator.so").exists():
        raise pytest.UsageError(f"--miopen: {folder} was not built by tests/support/real_miopen/setup")
    if (kept := config.getoption("--kernel-cache")) and "PYTEST_XDIST_WORKER" not in os.environ:
        _forget_code_of_temporary_sources(Path(kept, "cache-hip"))


def _forget_code_of_temporary_sources(cache):
    """The stand-in reads the source that a code object names, and pytest deletes the folders of earlier runs."""
    for path in cache.glob("*.bin"):
        with contextlib.suppress(FileNotFoundError):  # another run may be doing the same
            if b"/pytest-of-" in path.read_bytes():
                path.unlink()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    """Ahead of the workers, which will keep every core busy."""
    if sys.platform == "linux" and not config.getoption("--gpu"):
        host.switch_threads_less_often()
        host.cache_the_compiler_in_large_pages()


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, as tests of hangs and locks leave theirs idle."""
    return (yield) + 1


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        marks = {mark.name for mark in item.iter_markers()}
        if config.getoption("--miopen") or "miopen" in marks:
            return bool(config.getoption("--miopen")) and "miopen" in marks
        if config.getoption("--everywhere"):
            return "interpreter_library" in item.fixturenames
        if config.getoption("--gpu"):
            return "gpu" in marks
        return not marks & {"gpu_only", "everywhere"} and ("thorough" in marks) == config.getoption("--thorough")

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    # Those that use PyTorch side by side, so that few workers have to import it.
    items[:] = sorted(filter(is_wanted, items), key=lambda item: not {"torch", "with_torch"} & set(item.fixturenames))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips") and not item.get_closest_marker("outside_data"):
        report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared_by_workers(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session", autouse=True)
def environment(pytestconfig, shared_by_workers):
    """Of commands, and of this process. Threads are shuffled, so that a missing barrier fails any test that has it."""
    own = {
        "MDRIVER_BACKEND": pytestconfig.getoption("--gpu") or "cpu",
        "MDRIVER_CACHE_DIR": str(Path(pytestconfig.getoption("--kernel-cache") or shared_by_workers) / "cache"),
        "MDRIVER_CPU_SHUFFLE": "1",
        "PYTHONPATH": os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(_UNWANTED)]:
            patch.delenv(name)
        for name, value in own.items():
            patch.setenv(name, value)
        yield dict(os.environ)


@pytest.fixture(scope="session")
def fork_servers(environment, shared_by_workers):
    servers = ForkServers(environment, shared_by_workers / "servers")
    yield servers
    servers.close()


@pytest.fixture
def mdriver(pytestconfig, environment, fork_servers, tmp_path):
    """With locks of its own, or a test of a kernel that hangs would hold up all others."""
    in_full = pytestconfig.getoption("--no-shortcuts") or pytestconfig.getoption("--gpu")
    taken = () if in_full else shortcuts.ALL
    return Driver(environment, tmp_path, fork_servers, taken).env(
        MDRIVER_TUNING_DB=tmp_path / "tuning.db", MDRIVER_LOCK_DIR=tmp_path.with_name(f"{tmp_path.name}-locks")
    )


@pytest.fixture(scope="session")
def rocm(tmp_path_factory):
    """A folder whose lib/ holds the stand-in HIP runtime."""
    if not shutil.which("cc"):
        pytest.skip("the stand-in runtime needs a C compiler")
    source = ROOT / "tests/support/hip_standin/libamdhip64.c"
    library = tmp_path_factory.mktemp("rocm") / "lib/libamdhip64.so"
    library.parent.mkdir()
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-pthread", "-Wl,-soname,libamdhip64.so.6", source, "-o", library], check=True
    )
    return library.parent.parent


@pytest.fixture
def amd_compiler(mdriver):
    """mdriver, building the same code objects as for the stand-in, which finds their source by the command line."""
    cache = mdriver.environment["MDRIVER_CACHE_DIR"]
    return mdriver.env(MDRIVER_CACHE_DIR=f"{cache}-hip", CCC_OVERRIDE_OPTIONS="#+-frecord-command-line")


@pytest.fixture
def shared_amd_cache(amd_compiler, monkeypatch):
    """A test's own process then builds the same code objects as its commands, and into the same cache."""
    for name in ("MDRIVER_CACHE_DIR", "CCC_OVERRIDE_OPTIONS"):
        monkeypatch.setenv(name, amd_compiler.environment[name])


@pytest.fixture
def hip(mdriver, amd_compiler, rocm):
    """mdriver on a machine with an AMD GPU, as far as hip-python can tell."""
    cache = mdriver.environment["MDRIVER_CACHE_DIR"]
    device = ["env", "-u", "CCC_OVERRIDE_OPTIONS", f"PYTHONPATH={ROOT}", f"MDRIVER_CACHE_DIR={cache}", sys.executable]
    driver = amd_compiler.with_worker.preloading("hip", "tests.support.hip_standin.device")
    taken = driver.shortcuts and (*driver.shortcuts, shortcuts.fork_the_stand_in, shortcuts.hold_briefly)
    return replace(driver, shortcuts=taken).env(
        MDRIVER_BACKEND=None,
        CUDA_VISIBLE_DEVICES=None,
        ROCM_PATH=rocm,
        LD_LIBRARY_PATH=rocm / "lib",
        STANDIN_DEVICE=shlex.join([*device, "-m", "tests.support.hip_standin"]),
        STANDIN_CACHE=cache,
        STANDIN_LOG="calls.log",
    )


@pytest.fixture(scope="session")
def disassembler():
    if not disassembly.disassembler():
        pytest.skip(f"reading AMD machine code needs llvm-objdump {disassembly.OLDEST_LLVM} or later")


@pytest.fixture(scope="session")
def interpreter_library(environment):
    if not shutil.which("c++"):
        pytest.skip("the interpreter of AMD machine code needs a C++ compiler")
    return library.build(Path(environment["MDRIVER_CACHE_DIR"]).with_name("interpreter"))


@pytest.fixture
def interpreted(disassembler, interpreter_library, hip):
    """For a target, `hip` with the kernels' machine code running on the interpreter."""
    return lambda arch: hip.env(
        STANDIN_INTERPRETER=interpreter_library, STANDIN_ARCH=arch, STANDIN_CLOCK_KHZ=dispatch.clock_khz(arch)
    )


@pytest.fixture(scope="session")
def miopen_folder(pytestconfig):
    """What real_miopen/setup built. MIOpen's and rocBLAS's headers are under its root/usr/include."""
    assert pytestconfig.getoption("--miopen"), "a test of the real MIOpen needs the mark miopen"
    return Path(pytestconfig.invocation_params.dir, pytestconfig.getoption("--miopen")).resolve()


@pytest.fixture(scope="session")
def miopen_servers(environment, shared_by_workers, miopen_folder, tmp_path_factory):
    interpreter = tmp_path_factory.mktemp("miopen") / "python"
    servers = interpreters.MiopenServers(environment, shared_by_workers / "miopen-servers", miopen_folder, interpreter)
    yield servers
    servers.close()


@pytest.fixture
def miopen(mdriver, amd_compiler, miopen_folder, miopen_servers, tmp_path):
    """As `hip`, with the real MIOpen installed."""
    taken = mdriver.shortcuts and (*mdriver.with_worker.shortcuts, interpreters.fork_the_device)
    own = {"servers": miopen_servers, "interpreter": miopen_servers.interpreter, "shortcuts": taken}
    driver = interpreters.DriverWithMiopen(**vars(amd_compiler) | own)
    return driver.preloading("hip", "tests.support.hip_standin.device", "tests.support.real_miopen.runtime").env(
        **interpreters.variables(miopen_folder),
        MDRIVER_BACKEND="hip",
        MIOPEN_USER_DB_PATH=tmp_path / "miopen-db",
        CUDA_VISIBLE_DEVICES=None,
        STANDIN_CACHE=mdriver.environment["MDRIVER_CACHE_DIR"],
        STANDIN_LOG="calls.log",
    )


@pytest.fixture
def original_driver(miopen, miopen_folder, tmp_path):
    """Runs a line of the real MIOpenDriver, with databases of its own. None removes a variable."""
    usual = miopen.env(
        MIOPEN_USER_DB_PATH=tmp_path / "original-db",
        MIOPEN_DRIVER_USE_GPU_REFERENCE=0,
        STANDIN_LOG="original-calls.log",
    )

    def run(line, **variables):
        command, environment = (
            [miopen_folder / "bin/MIOpenDriver", *shlex.split(line)],
            usual.env(**variables).environment,
        )
        return subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_S
        )

    return run


@pytest.fixture(scope="session")
def torch():
    """For independent references."""
    library = pytest.importorskip("torch")
    library.set_num_threads(1)
    return library


@pytest.fixture
def with_torch(mdriver):
    """mdriver, for commands that call PyTorch. On ROCm it must be the one to import it."""
    if not importlib.util.find_spec("torch"):
        pytest.skip("PyTorch is not installed")
    return mdriver if mdriver.environment["MDRIVER_BACKEND"] == "hip" else mdriver.preloading(*_TORCH_MODULES)
