"""Python runs this as it starts, if `mdriver capture` has put this folder on its path.

It starts the recorder once the program has imported PyTorch. That Python may be an older one, and may lack mdriver.
"""

from __future__ import annotations

import importlib.util
import os
import sys
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

_HERE = Path(__file__).parent
_FOLDER = Path(os.environ.get("MDRIVER_CAPTURE_FOLDER", _HERE))


def _execute(spec: ModuleSpec | None) -> Any:
    module = spec and importlib.util.module_from_spec(spec)
    if module and spec and spec.loader:
        sys.modules[spec.name] = module
        spec.loader.exec_module(module)
    return module


class _AfterImport:
    """A finder that leaves the finding to the others, and calls a function once the module is loaded."""

    def __init__(self, name: str, then: Callable[[], None]) -> None:
        self._name, self._then = name, then

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self._name:
            return None
        others = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_go_on(module: ModuleType) -> None:
                load(module)
                sys.meta_path.remove(self)
                self._then()

            spec.loader.exec_module = load_and_go_on
        return spec


def _start_recording() -> None:
    recorder = _execute(importlib.util.spec_from_file_location("mdriver_recorder", _HERE / "recorder.py"))
    recorder.start(_FOLDER)


def _turn_off_compiling() -> None:
    """Compiled code calls no operators."""
    warnings.filterwarnings("ignore", "Using `torch.compile.module.` when there are global hooks")
    torch = sys.modules["torch"]
    if hasattr(torch.compiler, "set_stance"):
        torch.compiler.set_stance("force_eager")
    else:
        sys.modules["torch._dynamo"].config.disable = True


sys.path[:] = [folder for folder in sys.path if Path(folder) != _HERE]
if (_FOLDER / "operators").exists():  # or else mdriver has ended
    sys.meta_path[:0] = _AfterImport("torch", _start_recording), _AfterImport("torch._dynamo", _turn_off_compiling)
_execute(PathFinder.find_spec("sitecustomize"))  # the program's own, which this one hides
