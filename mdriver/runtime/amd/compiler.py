"""HIP source to an AMD code object, by ziglang's clang or by one that the user names."""

import re
import subprocess
from pathlib import Path

from mdriver.base.errors import MdriverError, RunError, UsageError, suggest
from mdriver.runtime.amd.code_object import entry_pointer
from mdriver.runtime.compiler import Compiler
from mdriver.runtime.source import Kernel, UsersKernel
from mdriver.runtime.zig import Zig, compiling, run_tool

_TRIPLE = "--target=amdgcn-amd-amdhsa"
_ENTRY = Path(__file__).with_name("entry.hip")


class AmdCompiler(Compiler):
    def __init__(self, arch: str, clang: str | None = None) -> None:
        self._arch = arch
        self._zig = None if clang else Zig()
        self._clang: tuple[str | Path, ...] = self._zig.clang if self._zig else (str(clang),)
        self.version = self._zig.version if self._zig else self._ask_version()
        self.options = (
            *("-x", "hip", "--cuda-device-only", "-nogpuinc", "-nogpulib", f"--offload-arch={arch}"),
            *("-std=c++17", "-O3", "-fno-strict-aliasing"),
            "-nostdinc",  # or whether a kernel builds would depend on the machine's headers
            "-mllvm=-pragma-unroll-threshold=262144",  # or a long loop stays one, and its arrays go to scratch
            "-mcode-object-version=5",  # the newest that ROCm 6.3 loads
        )

    def _ask_version(self) -> str:
        if found := re.search(r".*clang version.*", self._ask("--version")):
            return found[0].strip()
        raise UsageError(f"--clang: {self._clang[0]} is not a clang")

    def _ask(self, *options: str) -> str:
        try:
            return run_tool(*self._clang, *options)
        except OSError as error:
            raise UsageError(f"--clang: cannot run {self._clang[0]}: {error.strerror}") from error
        except subprocess.CalledProcessError as error:
            return str(error.output)

    def check_target(self, kind: type[MdriverError] = UsageError) -> None:
        known = re.findall(r"^\s+(gfx[0-9a-f]+)$", self._ask(_TRIPLE, "-nogpulib", "--print-supported-cpus"), re.M)
        if self._arch not in known:
            remedy = suggest(self._arch, known) or "."
            raise kind(
                f"unknown target {self._arch}: {self.version} does not know it{remedy} --clang names another compiler"
            )

    def compile(self, kernel: Kernel) -> bytes:
        try:
            with compiling(kernel) as scratch:
                self._make(kernel, scratch / "kernel.co")
                return (scratch / "kernel.co").read_bytes()
        except RunError:
            self.check_target(RunError)
            raise

    def _make(self, kernel: Kernel, output: Path) -> None:
        command = (*self._clang, *self.options, *kernel.options())
        if not isinstance(kernel, UsersKernel):
            return self._compile_and_link((*command, kernel.source), output)
        entry = f"-DMDRIVER_ENTRY={kernel.name}", f"-DMDRIVER_ENTRY_POINTER={entry_pointer(kernel.name)}"
        try:
            self._compile_and_link((*command, *entry, "-include", kernel.source, _ENTRY), output)
        except subprocess.CalledProcessError as error:
            raise kernel.naming_error(error.output, str(_ENTRY)) or error from None

    def _compile_and_link(self, command: tuple[str | Path, ...], output: Path) -> None:
        if self._zig is None:
            run_tool(*command, "--no-gpu-bundle-output", "-o", output)
            return
        # In HIP mode -c would call for a linker, which this clang cannot start. -S stops before that.
        unlinked = output.with_suffix(".o")
        run_tool(*command, "-S", "-Xclang", "-emit-obj", "-o", unlinked)
        run_tool(*self._zig.linker, "-shared", "--no-undefined", unlinked, "-o", output)
