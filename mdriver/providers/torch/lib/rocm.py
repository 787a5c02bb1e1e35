"""What it takes for PyTorch to run safely on ROCm."""

import atexit
import contextlib
import importlib
import os
import re
import shutil
import tempfile
from pathlib import Path

from mdriver.base import machine
from mdriver.base.errors import RunError
from mdriver.runtime.amd import library
from mdriver.runtime.compiler import cache_folder

searches = False  # whether MIOpen may search and write the user's databases, in this process


def load_first(may_search: bool) -> None:
    """Before a device is opened, so that hip-python then binds to the HIP runtime which PyTorch brings."""
    global searches
    searches = may_search
    if not _is_built_for_rocm():
        return
    # Without these, channels-last tensors never reach MIOpen.
    os.environ.setdefault("PYTORCH_MIOPEN_SUGGEST_NHWC", "1")
    os.environ.setdefault("PYTORCH_MIOPEN_SUGGEST_NHWC_BATCHNORM", "1")
    if not may_search:
        _spare_miopen_databases()
    with contextlib.suppress(ImportError, OSError):  # reported when PyTorch is due; other commands can still run
        importlib.import_module("torch")


def check_one_runtime() -> None:
    if len(runtimes := library.loaded_runtimes()) > 1:
        raise RunError(
            f"two HIP runtimes are loaded, which cannot share buffers ({' and '.join(map(str, runtimes))}): "
            "remove the one that is not PyTorch's from LD_PRELOAD, or from this Python environment"
        )


def _is_built_for_rocm() -> bool:
    try:
        folder = library.torch_folder()
        return bool(folder and re.search(rb"^hip\b.*= *['\"]", (folder / "version.py").read_bytes(), re.MULTILINE))
    except OSError:
        return False


def _spare_miopen_databases() -> None:
    """MIOpen writes even without a search, so it gets a copy: what the user has tuned still counts."""
    os.environ.pop("MIOPEN_FIND_ENFORCE", None)  # it would start a search, or delete entries
    users = Path(os.path.expanduser(os.environ.get("MIOPEN_USER_DB_PATH") or "~/.config/miopen"))  # noqa: PTH111
    try:
        scratch = Path(tempfile.mkdtemp(prefix=machine.scratch_prefix(os.getpid())))
    except OSError as error:
        raise RunError(f"cannot make a folder for a copy of MIOpen's databases: {error}") from error
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    for file in users.glob("*"):
        with contextlib.suppress(OSError):  # a folder, or what MIOpen could not have read either
            shutil.copyfile(file, scratch / file.name)
    os.environ["MIOPEN_USER_DB_PATH"] = str(scratch)
    # Its compiled kernels are a database too.
    cache = cache_folder()
    os.environ["MIOPEN_CUSTOM_CACHE_DIR"] = str((cache if cache and os.access(cache, os.W_OK) else scratch) / "miopen")
