"""The clang and lld inside the ziglang package, which need nothing from the system."""

import contextlib
import importlib.util
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from mdriver.base import machine
from mdriver.base.errors import RunError
from mdriver.runtime.source import Kernel

_LIMIT_S = 600.0


class Zig:
    def __init__(self) -> None:
        from importlib.metadata import version

        package = importlib.util.find_spec("ziglang")
        program = Path(package.origin).with_name("zig") if package and package.origin else None
        if program is None or not program.exists():
            raise RunError("the compiler is missing: pip install ziglang")
        self.clang, self.linker = (program, "clang"), (program, "ld.lld")
        self.version = f"ziglang {version('ziglang')}"


def run_tool(*command: str | Path) -> str:
    """All that it prints."""
    return subprocess.check_output(
        command, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT, text=True, errors="replace", timeout=_LIMIT_S
    )


@contextlib.contextmanager
def compiling(kernel: Kernel) -> Iterator[Path]:
    """Gives a scratch folder, and turns a tool's failure into a message."""
    try:
        with tempfile.TemporaryDirectory(prefix=machine.scratch_prefix(os.getpid())) as scratch:
            yield Path(scratch)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RunError(f"cannot compile {kernel.source.name}: {error}") from error
    except subprocess.CalledProcessError as error:
        raise kernel.compile_error(error.output.strip()) from error
