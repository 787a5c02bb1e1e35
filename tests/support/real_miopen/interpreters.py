"""Starts mdriver's interpreters through the tool's bin/run, since the library needs that Debian's C library."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from tests.support.driver import Driver
from tests.support.fork_server import ForkServers
from tests.support.shortcuts import fork_the_stand_in


def variables(folder):
    """What bin/run sets. A forked command has only its Driver's environment."""
    return {
        "ROCM_PATH": folder,
        "REAL_MIOPEN_DIR": folder,
        "MIOPEN_CUSTOM_CACHE_DIR": folder / "state/kernels",
        "REAL_MIOPEN_PYTHON": sys.executable,
        "STANDIN_DEVICE": folder / "bin/device",
        "MIOPEN_DEBUG_GCN_ASM_KERNELS": 0,
    }


def fork_the_device():
    """A shortcut, in place of the new interpreter that bin/device would start."""
    from tests.support.real_miopen.runtime import serve

    fork_the_stand_in(lambda: serve(unoptimised=True))


class MiopenServers(ForkServers):
    def __init__(self, environment, shared_folder, folder, interpreter):
        super().__init__(environment, shared_folder)
        self.interpreter = interpreter
        interpreter.write_text(f'#!/bin/sh\nexec {shlex.join([str(folder / "bin/run"), sys.executable])} "$@"\n')
        interpreter.chmod(0o755)

    def __missing__(self, preloaded):
        with mock.patch.object(sys, "executable", str(self.interpreter)):
            return super().__missing__(preloaded)


@dataclass(frozen=True)
class DriverWithMiopen(Driver):
    interpreter: Path | None = None

    def start_python(self, *words, **options):
        return super().start_python(*words, executable=self.interpreter, **options)
