"""The cache of code objects."""

import time

from mdriver.runtime.amd.compiler import AmdCompiler
from mdriver.runtime.source import Kernel
from tests.support import SMALL, injections


def test_cache_is_reused_and_rebuilt_when_damaged(mdriver, tmp_path):
    own = mdriver.env(MDRIVER_CACHE_DIR="cache", PATH="")  # and no program of the system's is needed
    own(SMALL).assert_passed()
    files = {path: (path.read_bytes(), path.stat().st_ino) for path in (tmp_path / "cache").iterdir()}
    assert len(files) == 5
    own(SMALL).assert_passed()
    assert {path: path.stat().st_ino for path in files} == {path: inode for path, (_, inode) in files.items()}
    for (path, (content, _)), kept in zip(files.items(), (0, 20, 200, 1000, 2000), strict=True):
        path.write_bytes(content[:kept])
    own(SMALL).assert_passed()
    assert all(path.stat().st_size == len(content) for path, (content, _) in files.items())


def test_kernels_of_one_source_are_compiled_once_even_side_by_side(monkeypatch, tmp_path):
    compiled = []

    class Slow(AmdCompiler):
        def compile(self, kernel):
            compiled.append(kernel.constants["SIZE"])
            time.sleep(0.05)
            return b"code"

    monkeypatch.setenv("MDRIVER_CACHE_DIR", str(tmp_path / "cache"))
    (source := tmp_path / "two.hip").touch()
    Slow("gfx942").build_all([Kernel(source, name, {"SIZE": size}) for size in (1, 2) for name in "ab"], threads=4)
    assert sorted(compiled) == [1, 2]


def test_runs_without_a_home(mdriver):
    unset = dict.fromkeys(("MDRIVER_CACHE_DIR", "MDRIVER_TUNING_DB", "XDG_CACHE_HOME", "XDG_DATA_HOME"))
    mdriver.fresh.env(HOME="/dev/null/home", **unset)(SMALL).assert_passed()


def test_runs_on_condas_python(mdriver):
    mdriver.with_worker.injecting(injections.lack_memfd_create)(SMALL).assert_passed()
