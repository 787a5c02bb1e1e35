"""Takes the command line of a clang that compiles for an AMD GPU, and writes a library for the host instead."""

import subprocess
import sys
import tempfile
from pathlib import Path

from host_ir import for_host

DIR = Path(__file__).resolve().parents[1]
ROOT, CLANG, LINKER = DIR / "root", DIR / "bin/clang", DIR / "bin/ld.lld"
DEBIAN = ROOT / "usr/lib/x86_64-linux-gnu"
LIBRARIES = (DIR / "lib/libamdhip64.so.6", DEBIAN / "libgcc_s.so.1", DEBIAN / "libm.so.6", DEBIAN / "libc.so.6")


def run(*command):
    if subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
        sys.exit(1)


def main(arguments):
    if "-o" not in arguments:  # a question, such as --version
        return run(CLANG, *arguments)
    if "assembler" in arguments:
        sys.exit("kernel-compiler: the host cannot run a kernel that is written in assembly")
    at = arguments.index("-o")
    output, options = Path(arguments[at + 1]), arguments[:at] + arguments[at + 2 :]
    while "-isystem" in options:  # it names the system's own headers
        at = options.index("-isystem")
        del options[at : at + 2]
    options += ["-w", f"--rocm-path={ROOT}/usr", f"--rocm-device-lib-path={ROOT}/bitcode", "-mcode-object-version=5"]
    options += ["-DCK_USE_AMD_BUFFER_ADDRESSING=0"]  # plain pointers in the reductions
    with tempfile.TemporaryDirectory() as scratch:
        ir, unlinked, linked = (Path(scratch, f"kernel.{suffix}") for suffix in ("ll", "o", "so"))
        run(CLANG, *options, "-fno-strict-aliasing", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-o", ir)
        ir.write_text(for_host(ir.read_text()))
        rolled = ("-mllvm", "-pragma-unroll-threshold=0")
        run(CLANG, "-w", "-O1", *rolled, "-march=native", "-fPIC", "-c", ir, "-o", unlinked)
        run(LINKER, "-shared", "-Bsymbolic", unlinked, *LIBRARIES, "-o", linked)
        image = linked.read_bytes()
        if "--no-gpu-bundle-output" in options:  # mdriver reads the code object's metadata, so the real one goes first
            run(CLANG, *options, "-o", linked)
            image = linked.read_bytes() + image
    output.write_bytes(image)


if __name__ == "__main__":
    main(sys.argv[1:])
