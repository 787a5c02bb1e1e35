"""Which libamdhip64 hip-python loads. A process must have only one: two cannot share streams or pointers."""

import contextlib
import ctypes
import importlib
import importlib.util
import os
from collections.abc import Iterable
from pathlib import Path

from mdriver.runtime.device import UnavailableError

_NAME = "libamdhip64.so"


def loaded_runtimes() -> list[Path]:
    maps = Path("/proc/self/maps").read_text(errors="replace").splitlines()
    files = {Path(line.split(maxsplit=5)[5]) for line in maps if _NAME in line}
    return sorted(file for file in files if file.name.startswith(_NAME))


def torch_folder() -> Path | None:
    """Found without importing it."""
    package = importlib.util.find_spec("torch")
    return Path(package.origin).parent if package and package.origin else None


def is_pytorchs() -> bool:
    """Its wheel is often installed where there is no GPU, so its runtime is no sign of one."""
    folder = torch_folder()
    return bool(folder and any(file.is_relative_to(folder.resolve()) for file in loaded_runtimes()))


def load() -> None:
    """hip-python picks its library once, at its first call: version 10 by ROCM_PATH, earlier ones by chip.DLL."""
    package, users_choice = importlib.import_module("hip"), os.environ.get("ROCM_PATH")
    is_early = hasattr(package, "chip")
    if is_early or not importlib.util.find_spec("rocm_sdk"):  # ROCm's own wheels, which 10 prefers whatever we say
        path = _choose()
        os.environ["ROCM_PATH"] = str(path.parent.parent) if path else os.devnull
        if is_early:
            package.chip.DLL = bytes(path or Path(_NAME))
    try:
        package.hip.hipRuntimeGetVersion()
    except RuntimeError as error:
        remedy = "install ROCm 6.3 or later, and name its folder in ROCM_PATH"
        cause = "" if f"{_NAME}: cannot open" in str(error) else f" ({error})"  # such as a library that it needs
        raise UnavailableError(f"the HIP runtime ({_NAME}) does not load{cause}: {remedy}") from error
    except ValueError:  # it answers, if only with a status that the binding lacks
        pass
    finally:
        os.environ.pop("ROCM_PATH", None)
        os.environ.update({} if users_choice is None else {"ROCM_PATH": users_choice})


def _choose() -> Path | None:
    """One that is loaded already; else the system's; else the one inside PyTorch. None leaves it to the loader."""
    if loaded := loaded_runtimes():
        return _first_in(file.parent for file in loaded)
    named = (Path(os.environ[name], "lib") for name in ("ROCM_PATH", "ROCM_HOME") if os.environ.get(name))
    if path := _first_in(named):
        return path
    with contextlib.suppress(OSError):
        ctypes.CDLL(_NAME)
        return None
    return _first_in(root / "lib" for root in (Path("/opt/rocm"), torch_folder()) if root)


def _first_in(folders: Iterable[Path]) -> Path | None:
    return next(filter(os.path.exists, (folder.absolute() / _NAME for folder in folders)), None)
