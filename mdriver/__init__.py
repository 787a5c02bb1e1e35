"""Verify and time one deep-learning GPU kernel. The names in `__all__` are public; every module is internal."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.13.0"
__all__ = [
    "Call",
    "CodeObject",
    "Convolution",
    "Handle",
    "Kernel",
    "Launch",
    "MdriverError",
    "Plan",
    "RunError",
    "Solver",
    "TensorSpec",
    "UnsupportedError",
    "UsageError",
    "check",
    "run",
]

if TYPE_CHECKING:
    from mdriver.api import Call, CodeObject, Kernel, Launch, Plan, Solver, check, run
    from mdriver.api.conv import Convolution, Handle, TensorSpec
    from mdriver.base.errors import MdriverError, RunError, UnsupportedError, UsageError
else:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'mdriver' has no attribute {name!r}")
        modules = map(
            importlib.import_module, ("mdriver.base.errors", "mdriver.api", "mdriver.api.conv")
        )  # lightest first
        return next(getattr(module, name) for module in modules if hasattr(module, name))
