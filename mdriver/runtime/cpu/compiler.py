"""Compiles kernels, and the executor itself, into freestanding libraries for the host."""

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
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    absent = RunError(f'there is no kernel {kernel.name} in {kernel.source.name} that is declared extern "C"')
    try:
        run_tool(*command, "-include", kernel.source, f"-DMDRIVER_ENTRY={kernel.name}", _ENTRY)
    except CalledProcessError as error:
        first = next((line for line in error.output.splitlines() if "error: " in line), "")
        if _ENTRY.name in first and f"undeclared identifier '{kernel.name}'" in first:
            raise absent from error
        raise
    with output.open("rb") as file:
        tables = (section for section in ELFFile(file).iter_sections() if isinstance(section, SymbolTableSection))
        symbols = [symbol for table in tables for symbol in table.iter_symbols()]
    if not any(symbol.name == kernel.name for symbol in symbols):
        raise absent
    return [s.name for s in symbols if (s["st_info"]["type"], s["st_shndx"]) == ("STT_TLS", "SHN_UNDEF")]
