"""Compiles kernels, and the executor itself, into freestanding libraries for the host."""

from pathlib import Path

from mdriver import machine
from mdriver.runtime.source import Kernel
from mdriver.runtime.zig import ZigCompiler

_HERE = Path(__file__).parent
_ENTRY = _HERE / "entry.cpp"
EXECUTOR = Kernel(_HERE / "executor.cpp", "executor")


def host_arch() -> str:
    """Never AVX-512: fiber.h does not list its registers."""
    features = set(next(iter(machine.cpu_facts("flags")), "").split())
    return "x86-64-v3" if {"avx2", "bmi2", "f16c", "fma", "movbe"} <= features else "x86-64"


class HostCompiler(ZigCompiler):
    own_sources = (_HERE / "fiber.h", _ENTRY)

    def __init__(self, arch: str, wave: int, check_bounds: bool) -> None:
        super().__init__()
        self.options = (
            *("--target=x86_64-linux-gnu", "-x", "c++", "-std=c++17", "-O2", f"-march={arch}", "-fPIC", "-nostdinc"),
            *("-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-stack-protector"),
            *("-fno-strict-aliasing", "-fno-math-errno", "-ffp-contract=off"),
            "-fstack-clash-protection",  # so that a large frame cannot step over its fiber's guard page
            f"-DMDRIVER_HOST_WAVE={wave}",
            *(("-fsanitize=array-bounds", "-fsanitize-trap=array-bounds") if check_bounds else ()),
        )

    def make_object(self, kernel: Kernel, output: Path) -> None:
        source: tuple[str | Path, ...] = (kernel.source,)
        if kernel is not EXECUTOR:
            source = ("-include", kernel.source, f"-DMDRIVER_ENTRY={kernel.name}", _ENTRY)
        self.zig("clang", *self.options, *kernel.options(), f"-I{_HERE}", "-c", *source, "-o", output)
