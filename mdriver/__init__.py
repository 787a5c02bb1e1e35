"""Verify and time one deep-learning GPU kernel. The names in `__all__` are public; every module is internal."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["CodeObject", "Kernel", "Launch", "Plan", "Solver", "run"]

if TYPE_CHECKING:
    from mdriver.api import CodeObject, Kernel, Launch, Plan, Solver, run
else:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'mdriver' has no attribute {name!r}")
        return getattr(importlib.import_module("mdriver.api"), name)
