"""The clang and lld inside the ziglang package, which need nothing from the system."""

import importlib.util
import subprocess
import tempfile
from abc import abstractmethod
from pathlib import Path

from mdriver.errors import RunError
from mdriver.runtime.compiler import Compiler
from mdriver.runtime.source import Kernel


class ZigCompiler(Compiler):
    """Subclasses make an object file; it is linked into a shared object here."""

    link_options: tuple[str, ...] = ()

    def __init__(self) -> None:
        from importlib.metadata import version

        package = importlib.util.find_spec("ziglang")
        if package is None or package.origin is None:
            raise RunError("the compiler is missing: pip install ziglang")
        self._program = Path(package.origin).with_name("zig")
        self.version = f"ziglang {version('ziglang')}"

    @abstractmethod
    def make_object(self, kernel: Kernel, output: Path) -> None: ...

    def compile(self, kernel: Kernel) -> bytes:
        try:
            with tempfile.TemporaryDirectory(prefix="mdriver-") as scratch:
                unlinked, linked = Path(scratch, "kernel.o"), Path(scratch, "kernel.so")
                self.make_object(kernel, unlinked)
                self.zig("ld.lld", "-shared", *self.link_options, unlinked, "-o", linked)
                return linked.read_bytes()
        except OSError as error:
            raise RunError(f"cannot compile {kernel.source.name}: {error}") from error
        except subprocess.CalledProcessError as error:
            raise RunError(f"cannot compile {kernel.source.name}:\n{error.stderr.strip()}") from error

    def zig(self, *arguments: str | Path) -> None:
        subprocess.run([self._program, *arguments], check=True, capture_output=True, text=True, errors="replace")


class AmdCompiler(ZigCompiler):
    link_options = ("--no-undefined",)

    def __init__(self, arch: str) -> None:
        super().__init__()
        self._arch = arch
        self.options = (
            *("-x", "hip", "--cuda-device-only", "-nogpuinc", "-nogpulib", f"--offload-arch={arch}"),
            *("-std=c++17", "-O3", "-fno-strict-aliasing"),
            "-mcode-object-version=5",  # the newest that ROCm 6.3 loads
        )

    def make_object(self, kernel: Kernel, output: Path) -> None:
        # By way of assembly, because this clang cannot start the linker that HIP mode would call for.
        assembly = output.with_suffix(".s")
        self.zig("clang", *self.options, *kernel.options(), "-S", kernel.source, "-o", assembly)
        self.zig("clang", "--target=amdgcn-amd-amdhsa", f"-mcpu={self._arch}", "-c", assembly, "-o", output)
