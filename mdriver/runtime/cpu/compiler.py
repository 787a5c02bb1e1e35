"""Compiles kernels, and the executor itself, into freestanding libraries for the host."""

import struct
from collections.abc import Iterator
from pathlib import Path
from subprocess import CalledProcessError

from mdriver.base import machine
from mdriver.base.errors import RunError
from mdriver.runtime.compiler import Compiler
from mdriver.runtime.source import Kernel
from mdriver.runtime.zig import Zig, compiling, run_tool

_HERE = Path(__file__).parent
_ENTRY = _HERE / "entry.cpp"
# For finding mistakes, where a quick compile counts for more than a quick kernel.
_CHECKED = ("-fsanitize=array-bounds", "-fsanitize-trap=array-bounds", "-O1", "-mllvm", "-pragma-unroll-threshold=0")
_SHT_SYMTAB, _STT_TLS, _SHN_UNDEF = 2, 6, 0
EXECUTOR = Kernel(_HERE / "executor.cpp", "executor")


def host_arch() -> str:
    """Never AVX-512: fiber.h does not list its registers."""
    features = set(next(iter(machine.cpu_facts("flags")), "").split())
    return "x86-64-v3" if {"avx2", "bmi2", "f16c", "fma", "movbe"} <= features else "x86-64"


class HostCompiler(Compiler):
    own_sources = (_HERE / "fiber.h", _ENTRY)
    whole_files = False

    def __init__(self, arch: str, wave: int, check_bounds: bool) -> None:
        self._zig = Zig()
        self.version = self._zig.version
        self.options = (
            *("--target=x86_64-linux-gnu", "-x", "c++", "-std=c++17", "-O2", f"-march={arch}", "-fPIC", "-nostdinc"),
            "-fdata-sections",  # so that the linker drops mdriver_extern_shared where it is not used
            *("-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-stack-protector"),
            *("-fno-strict-aliasing", "-fno-math-errno", "-ffp-contract=off"),
            "-Wno-ignored-attributes",  # `used`, on an extern __shared__ array
            "-Wno-pass-failed",  # loops that are left rolled
            "-fstack-clash-protection",  # so that a large frame cannot step over its fiber's guard page
            f"-DMDRIVER_HOST_WAVE={wave}",
            *(_CHECKED if check_bounds else ()),
        )

    def compile(self, kernel: Kernel) -> bytes:
        with compiling(kernel) as scratch:
            unlinked, linked = scratch / "kernel.o", scratch / "kernel.so"
            command: list[str | Path] = [*self._zig.clang, *self.options, *kernel.options(), f"-I{_HERE}"]
            command += ["-c", "-o", unlinked]
            aliases = []
            if kernel is EXECUTOR:
                run_tool(*command, kernel.source)
            else:
                # As on a GPU, every `extern __shared__` array begins at the same place.
                aliases = [f"--defsym={name}=mdriver_extern_shared" for name in _with_entry(command, kernel, unlinked)]
            run_tool(*self._zig.linker, "-shared", "-Bsymbolic", "--gc-sections", *aliases, unlinked, "-o", linked)
            return linked.read_bytes()


def _with_entry(command: list[str | Path], kernel: Kernel, output: Path) -> list[str]:
    """Compiles a kernel, and returns the shared arrays that it declares but does not define."""
    absent = RunError(f'there is no kernel {kernel.name} in {kernel.source.name} that is declared extern "C"')
    try:
        run_tool(*command, "-include", kernel.source, f"-DMDRIVER_ENTRY={kernel.name}", _ENTRY)
    except CalledProcessError as error:
        first = next((line for line in error.output.splitlines() if "error: " in line), "")
        if _ENTRY.name in first and f"undeclared identifier '{kernel.name}'" in first:
            raise absent from error
        raise
    symbols = list(_symbols(output.read_bytes()))
    if not any(name == kernel.name for name, _, _ in symbols):
        raise absent
    return [name for name, kind, section in symbols if (kind, section) == (_STT_TLS, _SHN_UNDEF)]


def _symbols(elf: bytes) -> Iterator[tuple[str, int, int]]:
    """The name, type and section of each. pyelftools would add several milliseconds to every compile."""
    start, count = struct.unpack_from("<40xQ12xH", elf)
    sections = list(struct.iter_unpack("<4xI16xQQI20x", elf[start : start + 64 * count]))
    offset, size, link = next(rest for kind, *rest in sections if kind == _SHT_SYMTAB)
    _, names, _, _ = sections[link]
    for name, info, section in struct.iter_unpack("<IBxH16x", elf[offset : offset + size]):
        yield elf[names + name : elf.index(0, names + name)].decode(errors="replace"), info & 15, section
