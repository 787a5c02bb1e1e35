"""Which libamdhip64 hip-python loads. A process must have only one: two cannot share streams or pointers."""

import contextlib
import ctypes
import importlib
import importlib.util
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mdriver.base import machine
from mdriver.runtime.device import UnavailableError

VISIBILITY_VARIABLES = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
_NAME = "libamdhip64.so"
_NAMES = (_NAME, f"{_NAME}.7", f"{_NAME}.6")  # without the development package, only a numbered one is there
_DOES_NOT_LOAD = (
    f"the HIP runtime ({_NAME}) does not load{{}}: install ROCm 6.3 or later, and name its folder in ROCM_PATH"
)


def loaded(name: str) -> list[Path]:
    """The libraries in this process whose names begin so."""
    maps = Path("/proc/self/maps").read_text(errors="replace").splitlines()
    files = {Path(line.split(maxsplit=5)[5]) for line in maps if name in line}
    return sorted(file for file in files if file.name.startswith(name))


def loaded_runtimes() -> list[Path]:
    return loaded(_NAME)


def torch_folder() -> Path | None:
    """Found without importing it."""
    package = importlib.util.find_spec("torch")
    return Path(package.origin).parent if package and package.origin else None


def is_pytorchs() -> bool:
    """Its wheel is often installed where there is no GPU, so its runtime is no sign of one."""
    folder = torch_folder()
    return bool(folder and any(file.is_relative_to(folder.resolve()) for file in loaded_runtimes()))


def load() -> Any:
    """hip-python's `hip`. It picks its library at its first call: version 10 by ROCM_PATH, earlier ones by chip.DLL."""
    runtime = _load_runtime()  # first, so that a machine without one does not wait for the import
    try:
        package = importlib.import_module("hip")
    except ImportError as error:
        raise UnavailableError("hip-python is not installed: pip install hip-python", not is_pytorchs()) from error
    if hasattr(package, "chip"):
        package.chip.DLL = bytes(runtime)
    try:
        with _as_rocm_path(runtime), contextlib.suppress(ValueError):  # that is for a status which the binding lacks
            package.hip.hipRuntimeGetVersion()
    except RuntimeError as error:
        raise UnavailableError(_DOES_NOT_LOAD.format(f" ({error})")) from error
    return package.hip


def _load_runtime() -> Path:
    """One that is loaded already; else the system's; else the one inside PyTorch."""
    if runtimes := loaded_runtimes():
        return runtimes[0]
    named = [Path(os.environ[name]) for name in ("ROCM_PATH", "ROCM_HOME") if os.environ.get(name)]
    cause = ""
    last_resorts = _libraries_in([Path("/opt/rocm"), torch_folder()])
    for candidate in (*in_rocms_wheels("amdhip64"), *_libraries_in(named), *_NAMES, *last_resorts):
        try:
            ctypes.CDLL(candidate)
            break
        except OSError as error:
            if not str(error).startswith(f"{candidate}: cannot open"):  # such as a library that it needs
                cause = cause or f" ({error})"
    if not (runtimes := loaded_runtimes()):
        raise UnavailableError(_DOES_NOT_LOAD.format(cause))
    return runtimes[0]


def in_rocms_wheels(name: str) -> list[str]:
    """These come first, because hip-python 10 takes their runtime whatever we say."""
    try:
        return [str(path) for path in importlib.import_module("rocm_sdk").find_libraries(name)]
    except (ImportError, OSError):
        return []


def _libraries_in(roots: Iterable[Path | None]) -> list[str]:
    return [str(root.absolute() / "lib" / name) for root in roots if root for name in _NAMES]


@contextlib.contextmanager
def _as_rocm_path(library: Path) -> Iterator[None]:
    """For a while, ROCM_PATH/lib/libamdhip64.so is that file."""
    with contextlib.ExitStack() as undo:
        root = library.parent.parent
        if (root / "lib" / _NAME).resolve() != library:
            root = Path(undo.enter_context(tempfile.TemporaryDirectory(prefix=machine.scratch_prefix(os.getpid()))))
            (root / "lib").mkdir()
            (root / "lib" / _NAME).symlink_to(library)
        if "ROCM_PATH" in os.environ:
            undo.callback(os.environ.update, ROCM_PATH=os.environ["ROCM_PATH"])
        undo.callback(os.environ.pop, "ROCM_PATH")
        os.environ["ROCM_PATH"] = str(root)
        yield
