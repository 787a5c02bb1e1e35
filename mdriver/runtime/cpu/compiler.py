"""Compiles kernels, and the executor itself, into freestanding libraries for the host."""

import copy
from pathlib import Path
from subprocess import CalledProcessError

from mdriver.base import machine
from mdriver.runtime.chevrons import files_without_launches
from mdriver.runtime.compiler import Compiler
from mdriver.runtime.cpu import elf
from mdriver.runtime.cpu.aligned_copies import TEXT_OPTIONS, with_checks_of_copies
from mdriver.runtime.cpu.lines import OWN_FOLDER
from mdriver.runtime.cpu.program import EXTERN_SHARED
from mdriver.runtime.source import Kernel, UsersKernel
from mdriver.runtime.zig import Zig, compiling, run_tool

_HERE = Path(__file__).parent
_ENTRY = _HERE / "entry.cpp"
# For finding mistakes, where a quick compile counts for more than a quick kernel.
_CHECKED = ("-fsanitize=array-bounds", "-fsanitize-trap=array-bounds", "-O1", "-mllvm", "-pragma-unroll-threshold=0")
_CHECKS_ACCESSES = "-DMDRIVER_CHECKS_ACCESSES"
# AddressSanitizer with none of its own machinery: each access calls a function in checks.h.
_EVERY_ACCESS = (
    *(_CHECKS_ACCESSES, "-O1", "-mllvm=-pragma-unroll-threshold=0", "-fno-sanitize=array-bounds"),
    *("-fsanitize=kernel-address,alignment", "-mllvm=-asan-instrumentation-with-call-threshold=0"),
    *("-mllvm=-asan-stack=0", "-mllvm=-asan-globals=0", "-mllvm=-asan-opt-stack", "-fno-optimize-sibling-calls"),
    *("-mllvm=-asan-kernel-mem-intrinsic-prefix", "-mllvm=-disable-loop-idiom-all"),  # a loop stays single accesses
)
EXECUTOR = Kernel(_HERE / "executor.cpp", "executor")


def host_arch() -> str:
    """Never AVX-512: fiber.h does not list its registers."""
    features = set(next(iter(machine.cpu_facts("flags")), "").split())
    return "x86-64-v3" if {"avx2", "bmi2", "f16c", "fma", "movbe"} <= features else "x86-64"


class HostCompiler(Compiler):
    own_sources = (_HERE / "fiber.h", _HERE / "checks.h", _ENTRY)
    whole_files = False

    def __init__(self, arch: str, wave: int, check_bounds: bool) -> None:
        self._zig = Zig()
        self.version = self._zig.version
        self.options = (
            *("--target=x86_64-linux-gnu", "-x", "c++", "-std=c++17", "-O2", f"-march={arch}", "-fPIC", "-nostdinc"),
            "-fdata-sections",  # so that the linker drops mdriver_extern_shared where it is not used
            *("-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-stack-protector"),
            *("-fno-strict-aliasing", "-fno-math-errno", "-ffp-contract=off"),
            "-fdeclspec",  # for threadIdx.x and its kin, which are properties
            "-Wno-ignored-attributes",  # `used`, on an extern __shared__ array
            "-Wno-pass-failed",  # loops that are left rolled
            "-fstack-clash-protection",  # so that a large frame cannot step over its fiber's guard page
            f"-DMDRIVER_HOST_WAVE={wave}",
            *(_CHECKED if check_bounds else ()),
        )

    def checking_accesses(self) -> "HostCompiler":
        checking = copy.copy(self)
        checking.options += _EVERY_ACCESS
        return checking

    def compile(self, kernel: Kernel) -> bytes:
        with compiling(kernel) as scratch:
            unlinked, linked = scratch / "kernel.o", scratch / "kernel.so"
            command: list[str | Path] = [*self._zig.clang, *self.options, *kernel.options(), f"-I{_HERE}"]
            if isinstance(kernel, UsersKernel):
                command += _users_options(kernel, scratch)
            if kernel is EXECUTOR:
                run_tool(*command, "-c", kernel.source, "-o", unlinked)
            elif _CHECKS_ACCESSES in self.options:
                text = scratch / "kernel.ll"
                _with_entry([*command, *TEXT_OPTIONS, "-o", text], kernel)
                text.write_text(with_checks_of_copies(text.read_text("latin-1")), "latin-1")
                run_tool(*command, "-w", "-c", "-x", "ir", text, "-o", unlinked)
            else:
                _with_entry([*command, "-c", "-o", unlinked], kernel)
            # As on a GPU, every `extern __shared__` array begins at the same place.
            undefined = (one for one in elf.symbols(unlinked.read_bytes()) if not one.is_defined)
            aliases = [f"--defsym={one.name}={EXTERN_SHARED}" for one in undefined if one.is_thread_local]
            run_tool(*self._zig.linker, "-shared", "-Bsymbolic", "--gc-sections", *aliases, unlinked, "-o", linked)
            return linked.read_bytes()


def _users_options(kernel: Kernel, scratch: Path) -> list[str]:
    options = ["-ffunction-sections", "-fvisibility=hidden"]  # so that the linker drops a host's functions
    # File names are relative, as the cache does not know where a source lies.
    options += ["-gline-tables-only", "-gdwarf-4", "-fdebug-compilation-dir=.", "-mllvm=-pick-merged-source-locations"]
    options += [f"-ffile-prefix-map={kernel.source.parent}=.", f"-ffile-prefix-map={_HERE.parents[1]}={OWN_FOLDER}"]
    for number, (path, text) in enumerate(files_without_launches(kernel).items()):
        (edited := scratch / f"edited-{number}").write_bytes(text)
        options += ["-Xclang", "-remap-file", "-Xclang", f"{path};{edited}"]
    return options


def _with_entry(command: list[str | Path], kernel: Kernel) -> None:
    try:
        run_tool(*command, "-include", kernel.source, f"-DMDRIVER_ENTRY={kernel.name}", _ENTRY)
    except CalledProcessError as error:
        raise kernel.naming_error(error.output, str(_ENTRY)) or error from None
