"""Notes the files that a user's Python opens: its modules, its libraries and whatever else it reads."""

import contextlib
import functools
import importlib.util
import os
import site
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mdriver.base import digests

_STARTS_A_PROGRAM = ("subprocess.Popen", "os.system", "os.posix_spawn")
_LISTS_FILES = ("glob.glob", "pathlib.Path.glob", "pathlib.Path.rglob")
_EVENTS = frozenset(("open", "ctypes.dlopen", *_STARTS_A_PROGRAM, *_LISTS_FILES))
_A_PROGRAM = "a program that the solver starts"  # after which the rest, such as its cache, makes no difference
_watching = threading.local()


@contextlib.contextmanager
def noting_files(found: dict[str, str]) -> Iterator[None]:
    """Adds each one's hash to `found`, by its path."""
    _install_hook()
    outer, _watching.found = getattr(_watching, "found", None), found
    try:
        yield
    finally:
        _watching.found = outer


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or (found := getattr(_watching, "found", None)) is None or _A_PROGRAM in found:
        return
    _watching.found = None  # hashing opens files too
    try:
        if event in _STARTS_A_PROGRAM:  # such as a compiler, and there is no telling what that reads
            found[_A_PROGRAM] = digests.UNKNOWN
        elif isinstance(arguments[0], str | bytes | os.PathLike) and not (event == "open" and _writes(arguments[2])):
            path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100 (a link may come to point elsewhere)
            if not path.startswith(_installed()):
                _note(found, event, path)
    finally:
        _watching.found = found


def _writes(flags: int) -> bool:
    return bool(flags & (os.O_WRONLY | os.O_RDWR))


def _note(found: dict[str, str], event: str, path: str) -> None:
    """A file that is missing counts too, as it may come to be there."""
    with contextlib.suppress(ValueError):  # which it raises for anything but cached bytecode
        path = importlib.util.source_from_cache(path)
    if event in _LISTS_FILES:
        found[f"the list of files at {path}"] = digests.UNKNOWN
    elif event == "ctypes.dlopen" and Path(path).is_file():
        found[f"what {path} loads"] = digests.UNKNOWN
    elif path not in found and not path.startswith(_installed()):
        found[path] = digests.of_file(Path(path))


@functools.cache
def _installed() -> tuple[str, ...]:
    folders = os.path.dirname(os.__file__), *site.getsitepackages(), site.getusersitepackages(), digests.PACKAGE  # noqa: PTH120
    return tuple(f"{folder}/" for folder in (*folders, "/proc", "/sys", "/dev/fd", "/etc"))
