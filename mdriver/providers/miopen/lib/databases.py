"""MIOpen writes its databases even without a search, so it gets a copy: what the user has tuned still counts."""

import atexit
import contextlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from mdriver.base import digests, machine
from mdriver.base.errors import RunError, UnsupportedError
from mdriver.runtime.amd import library as runtime
from mdriver.runtime.compiler import cache_folder

_DATABASES, _KERNELS = "MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR"
# What Find stores under one of these settings would be the answer under every other.
_BEARS_ON_FIND = re.compile(r"MIOPEN_(?!\w*LOG|USER_DB_PATH|CUSTOM_CACHE_DIR|DEBUG_DRIVER_PRNG_SEED)")
_UNUSED_S = 30 * 24 * 3600

_searches: bool | None = None  # None until the first choice
_kernels: Path | None = None
_copy: Path | None = None


def choose(may_search: bool) -> None:
    """Only a search gets the user's own databases."""
    global _searches
    if _searches not in (None, may_search):
        raise UnsupportedError("--in-process: a library that is loaded cannot turn to other databases for tuning")
    _searches = may_search
    if not (may_search or (_copy and os.environ.get(_DATABASES) == str(_copy))):
        _use_a_copy()
        keep_kernels_apart()


def _use_a_copy() -> None:
    """It is kept in the cache, so that Find is not repeated, and is made anew when the user's files change."""
    global _kernels, _copy
    os.environ.pop("MIOPEN_FIND_ENFORCE", None)  # it would start a search, or delete entries
    users = Path(os.path.expanduser(os.environ.get(_DATABASES) or "~/.config/miopen"))  # noqa: PTH111
    cache = cache_folder()
    try:
        folder, _copy = _copy_in(cache / "miopen" if cache else _temporary(), users)
    except OSError:
        try:
            folder, _copy = _copy_in(_temporary(), users)
        except OSError as error:
            raise RunError(f"cannot make a folder for a copy of MIOpen's databases: {error}") from error
    _kernels = folder / "kernels"
    os.environ[_DATABASES] = str(_copy)


def keep_kernels_apart() -> None:
    """Again once the library is loaded. It finds a compiled kernel by name, and would take that of another release."""
    if _kernels:
        os.environ[_KERNELS] = str(_kernels / digests.of_all(_states(runtime.loaded("libMIOpen.so"))))


def _temporary() -> Path:
    folder = tempfile.mkdtemp(prefix=machine.scratch_prefix(os.getpid()))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _states(files: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    states = {}
    for file in sorted(files):
        with contextlib.suppress(OSError):
            states[file] = file.stat().st_size, file.stat().st_mtime_ns
    return states


def _copy_in(folder: Path, users: Path) -> tuple[Path, Path]:
    folder, files = folder.absolute(), _states(users.absolute().glob("*"))
    settings = sorted(pair for pair in os.environ.items() if _BEARS_ON_FIND.match(pair[0]))
    copy = folder / "databases" / digests.of_all([files, settings])
    if not copy.is_dir():
        copy.parent.mkdir(parents=True, exist_ok=True)
        _remove_unused(copy.parent)
        draft = Path(tempfile.mkdtemp(dir=copy.parent))
        try:
            for file in (file for file in files if file.is_file() and os.access(file, os.R_OK)):
                shutil.copyfile(file, draft / file.name)
            with contextlib.suppress(OSError):  # another process was quicker
                draft.rename(copy)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    os.utime(copy)
    return folder, copy


def _remove_unused(copies: Path) -> None:
    for copy, (_, used_ns) in _states(copies.iterdir()).items():
        if time.time() - used_ns / 1e9 > _UNUSED_S:
            shutil.rmtree(copy, ignore_errors=True)
