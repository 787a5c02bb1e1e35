"""Compiles kernels, and the executor itself, into freestanding libraries for the host."""

import re
from pathlib import Path

from mdriver import machine
from mdriver.runtime.compiler import Compiler
from mdriver.runtime.source import Kernel
from mdriver.runtime.zig import Zig, compiling, run_tool

_HERE = Path(__file__).parent
_ENTRY = _HERE / "entry.cpp"
EXECUTOR = Kernel(_HERE / "executor.cpp", "executor")
_EXTERN_SHARED = re.compile(
    rb"\bextern\s+(?:\w+\s+)*__shared__\s[^;\[]*?(\w+)\s*\[\s*\]|HIP_DYNAMIC_SHARED\([^;]*?(\w+)\s*\)"
)


def host_arch() -> str:
    """Never AVX-512: fiber.h does not list its registers."""
    features = set(next(iter(machine.cpu_facts("flags")), "").split())
    return "x86-64-v3" if {"avx2", "bmi2", "f16c", "fma", "movbe"} <= features else "x86-64"


class HostCompiler(Compiler):
    own_sources = (_HERE / "fiber.h", _ENTRY)

    def __init__(self, arch: str, wave: int, check_bounds: bool) -> None:
        self._zig = Zig()
        self.version = self._zig.version
        self.options = (
            *("--target=x86_64-linux-gnu", "-x", "c++", "-std=c++17", "-O2", f"-march={arch}", "-fPIC", "-nostdinc"),
            "-fdata-sections",  # so that the linker drops mdriver_extern_shared where it is not used
            *("-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-stack-protector"),
            *("-fno-strict-aliasing", "-fno-math-errno", "-ffp-contract=off"),
            "-Wno-ignored-attributes",  # `used`, on an extern __shared__ array
            "-fstack-clash-protection",  # so that a large frame cannot step over its fiber's guard page
            f"-DMDRIVER_HOST_WAVE={wave}",
            *(("-fsanitize=array-bounds", "-fsanitize-trap=array-bounds") if check_bounds else ()),
        )

    def compile(self, kernel: Kernel) -> bytes:
        source: list[str | Path] = [kernel.source]
        aliases = []
        if kernel is not EXECUTOR:
            source = ["-include", kernel.source, f"-DMDRIVER_ENTRY={kernel.name}", _ENTRY]
            # As on a GPU, every `extern __shared__` array begins at the same place.
            arrays = (b"".join(found) for text in kernel.files().values() for found in _EXTERN_SHARED.findall(text))
            aliases = [f"--defsym={name.decode()}=mdriver_extern_shared" for name in arrays]
        with compiling(kernel) as scratch:
            unlinked, linked = scratch / "kernel.o", scratch / "kernel.so"
            run_tool(*self._zig.clang, *self.options, *kernel.options(), f"-I{_HERE}", "-c", *source, "-o", unlinked)
            run_tool(*self._zig.linker, "-shared", "-Bsymbolic", "--gc-sections", *aliases, unlinked, "-o", linked)
            return linked.read_bytes()
