"""Loads and runs what bin/kernel-compiler makes of MIOpen's kernels: libraries for the host."""

import ctypes
import functools
import math
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.hip_standin.rules import INVALID_CONFIGURATION, INVALID_IMAGE, NOT_FOUND, Refusal, require

_Extent = ctypes.c_uint * 3


@functools.cache
def _simulator():
    return ctypes.CDLL(Path(os.environ["REAL_MIOPEN_DIR"], "lib/libsimulator.so"))


class HostModule:
    def __init__(self, image):
        _simulator()
        with tempfile.NamedTemporaryFile() as file:
            file.write(image)
            file.flush()
            # Lazily, so that only a kernel that reaches a missing instruction fails. ctypes would bind at once.
            libc = ctypes.CDLL(None)
            libc.dlopen.restype = ctypes.c_void_p
            handle = libc.dlopen(file.name.encode(), os.RTLD_LAZY)
        require(handle, INVALID_IMAGE, "not a library of kernel-compiler's")
        self._library = ctypes.CDLL(None, handle=handle)

    def entry(self, name):
        try:
            return self._library[f"launch.{name}"]
        except AttributeError as error:
            raise Refusal(NOT_FOUND, f"no kernel {name}") from error


@dataclass(frozen=True)
class HostLaunch:
    module: HostModule
    name: str
    threads: tuple  # in all, so the last block may be a partial one
    block: tuple
    arguments: bytes
    wave: int

    def check(self):
        sound = all(self.threads) and 0 < math.prod(self.block) <= 1024
        require(sound, INVALID_CONFIGURATION, f"{self.threads} threads in blocks of {self.block}")

    def run(self):
        sizes = _Extent(*self.threads), _Extent(*self.block), self.wave
        _simulator().run_kernel(self.module.entry(self.name), self.arguments, len(self.arguments), *sizes)
