"""Which libamdhip64 hip-python loads. A process must have only one: two cannot share streams or pointers."""

import importlib
import importlib.util
import os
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


def load() -> None:
    """The runtime that is loaded already; else the system's; else the one inside PyTorch for ROCm."""
    loaded = [file.with_name(_NAME) for file in loaded_runtimes()]
    roots = filter(None, (Path(os.environ.get("ROCM_PATH") or "/opt/rocm"), torch_folder()))
    for path in (*loaded, None, *(root / "lib" / _NAME for root in roots)):  # None: hip-python's own search
        if (path is None or os.path.exists(path)) and _try(path):  # noqa: PTH110 (Path.exists raises without access)
            return
    raise UnavailableError(
        f"the HIP runtime ({_NAME}) does not load: install ROCm 6.3 or later, and put its lib folder on LD_LIBRARY_PATH"
    )


def _try(path: Path | None) -> bool:
    """hip-python loads the library at its first call: 10 from ROCM_PATH, earlier versions by the name in chip.DLL."""
    package = importlib.import_module("hip")
    users_choice = os.environ.get("ROCM_PATH")
    if hasattr(package, "chip"):
        package.chip.DLL = bytes(path or Path(_NAME))
    if path:
        os.environ["ROCM_PATH"] = str(path.parent.parent)
    try:
        package.hip.hipRuntimeGetVersion()
    except RuntimeError:
        return False
    except ValueError:  # it answers, if only with a status that the binding lacks
        pass
    finally:
        os.environ.pop("ROCM_PATH", None)
        os.environ.update({} if users_choice is None else {"ROCM_PATH": users_choice})
    return True
