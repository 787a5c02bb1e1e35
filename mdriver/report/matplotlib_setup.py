"""Loads matplotlib so that neither the user's home nor their settings matter."""

import atexit
import importlib
import logging
import os
import shutil
import tempfile

from mdriver.runtime.compiler import cache_folder


def import_matplotlib() -> None:
    # It logs that it lists the fonts, and that it takes a temporary folder where it cannot write to the one named.
    logging.getLogger("matplotlib").setLevel(logging.CRITICAL)
    os.environ["MPLCONFIGDIR"] = _folder_for_font_list()
    os.environ["MPLBACKEND"] = "svg"  # a notebook leaves one that may not be installed here
    importlib.import_module("matplotlib.figure")


def _folder_for_font_list() -> str:
    if cache := cache_folder():
        return str(cache / "matplotlib")
    scratch = tempfile.mkdtemp(prefix="mdriver-matplotlib-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return scratch
