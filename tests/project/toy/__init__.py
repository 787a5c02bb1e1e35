"""An op made only of new files."""

import importlib
from pathlib import Path

from tests.support.injections import forget_mdriver


def install():
    forget_mdriver()
    for name in ("ops", "host_ref", "kernels", "commands"):
        importlib.import_module(f"mdriver.{name}").__path__.append(str(Path(__file__).with_name(name)))
