"""Takes the command line of a clang that compiles for an AMD GPU, and writes a library for the host instead."""

import re
import subprocess
import sys
from pathlib import Path

from cache import cached
from host_ir import for_host

DIR = Path(__file__).resolve().parents[1]
ROOT, CLANG, LINKER = DIR / "root", DIR / "bin/clang", DIR / "bin/ld.lld"
DEBIAN = ROOT / "usr/lib/x86_64-linux-gnu"
LIBRARIES = (DIR / "lib/libsimulator.so", DEBIAN / "libgcc_s.so.1", DEBIAN / "libm.so.6", DEBIAN / "libc.so.6")

FRONT_END = (
    *("-w", f"--rocm-path={ROOT}/usr", f"--rocm-device-lib-path={ROOT}/bitcode", "-mcode-object-version=5"),
    *("-fno-strict-aliasing", "-DCK_USE_AMD_BUFFER_ADDRESSING=0"),  # the second: plain pointers in the reductions
)
# Not -O0, which would fuse no products and sums.
BACK_END = ("-w", "-O1", "-mllvm", "-pragma-unroll-threshold=0", "-march=native", "-fPIC")
HEADERS = "#include <hip/hip_fp16.h>\n#include <hip/hip_runtime.h>\n"


def run(*command, given=b""):
    ended = subprocess.run(command, input=given, stdout=subprocess.PIPE)
    if ended.returncode:
        sys.exit(1)
    return ended.stdout


def precompiled_headers(options):
    """Parsing them takes most of a HIP kernel's time. MIOpen's own macros mean nothing to them."""
    common = [option for option in options if not re.match(r"-D(?!_*HIP_|USE_PROF_API)|-I", option)]
    source = cached(HEADERS, lambda path: path.write_text(HEADERS))
    emit = ("-S", "-emit-llvm", "-Xclang", "-emit-pch")
    return (
        "-Xclang",
        "-include-pch",
        "-Xclang",
        cached(common, lambda path: run(CLANG, *common, *emit, source, "-o", path)),
    )


def gpu_ir(options, source):
    """Unoptimised, and without the names that differ from one call to the next."""
    emit = ("-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", *(("-fuse-cuid=none",) if "hip" in options else ()))
    return run(CLANG, *options, *emit, source, "-o", "-").decode()


def host_library(ir):
    def make(path):
        unlinked = path.with_suffix(".o")
        run(CLANG, *BACK_END, "-c", "-x", "ir", "-", "-o", unlinked, given=for_host(ir).encode())
        run(LINKER, "-shared", "-Bsymbolic", unlinked, *LIBRARIES, "-o", path)
        unlinked.unlink()

    return cached(ir, make).read_bytes()


def build(options, source):
    """The headers beside the source come out of MIOpen, so they never change."""

    def make(path):
        headers = precompiled_headers(options) if "hip" in options else ()
        path.write_bytes(host_library(gpu_ir([*options, *headers], source)))

    return cached((options, source.read_bytes()), make).read_bytes()


def take_value(options, name):
    at = options.index(name)
    del options[at]
    return options.pop(at)


def main(options):
    if "-o" not in options:  # a question, such as --version
        sys.exit(subprocess.call([CLANG, *options]))
    if "assembler" in options:
        sys.exit("kernel-compiler: the host cannot run a kernel that is written in assembly")
    output = Path(take_value(options, "-o"))
    while "-isystem" in options:  # it names the system's own headers
        take_value(options, "-isystem")
    source = next(option for option in reversed(options) if not option.startswith("-"))
    options.remove(source)
    output.write_bytes(build([*options, *FRONT_END], Path(source)))


if __name__ == "__main__":
    main(sys.argv[1:])
