"""--solver FILE.py: the kernel's language, its headers, and precompiled code objects."""

import re
import struct

import pytest

from tests.providers.example import HEADER, KERNEL, LINE, SOLVER
from tests.support import EXAMPLE, SMALL


@pytest.mark.gpu
@pytest.mark.parametrize(("file", "old"), [(KERNEL, "float squares = 0"), (HEADER, "float total = 0")])
def test_a_compile_error_is_shown_at_the_users_line(mdriver, edit, file, old):
    line = edit(file, old, f"{old} * oops")
    result = mdriver(LINE)
    assert result.code == 4 and re.search(rf"mine/{file}[:(]{line}[:)].*error: .*oops", result.err), result.err
    assert "Traceback" not in result.err


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("file", "old", "new"), [(KERNEL, 'extern "C"', "template <int>"), (SOLVER, '"normalise"', '"normalize"')]
)
def test_a_kernel_that_is_not_there_under_its_name(mdriver, edit, file, old, new):
    edit(file, old, new)
    mdriver(LINE).assert_refused(4, "there is no kernel normali", "with its namespace and template arguments")


EVERY_SPELLING = """
    namespace deep { __shared__ extern __align__(16) float raw[]; }
    __device__ float one(uint unused, const void* null) {
        HIP_DYNAMIC_SHARED(float4, same)
        __half h = 3;
        __hip_bfloat16 b = __float2bfloat16(8);
        h += __float2half(1), h /= 2, b *= 0.5f, b -= h;
        if (threadIdx.x == 0) same[0] = make_float4(max(h, 0.f), __bfloat162float(b), min(2u, 3u), abs(-2));
        __syncthreads();
        const float2 pair = __half22float2(__floats2half2_rn(deep::raw[0], deep::raw[1]));
        const float twos[] = {
            pair.x, pair.y, deep::raw[2], deep::raw[3], sqrt(4.f), float(rsqrt(0.25)), floorf(2.5f), ceil(1.5f),
            fabsf(-2), expf(logf(2)), __expf(__logf(2)), fminf(2, INFINITY), fmaxf(2, 1), fmaf(1, 1, 1),
            float(__shfl(2.0, 5))};
        bool right = null == NULL;
        for (float two : twos) right &= fabs(two - 2) < 1e-5f;
        return right;
    }
"""


def use_every_spelling(edit):
    edit(KERNEL, 'extern "C"', f'{EVERY_SPELLING}extern "C"')
    edit(KERNEL, "block_sum(sum)", "one(0, NULL) * block_sum(sum)")
    edit(SOLVER, "arguments=arguments)", "arguments=arguments, shared=16)")


@pytest.mark.gpu
def test_the_kernel_language(mdriver, edit):
    use_every_spelling(edit)
    mdriver(LINE).assert_passed()


def test_the_kernel_language_compiles_for_amd(hip, edit):
    use_every_spelling(edit)
    hip(LINE).assert_passed()
    edit(KERNEL, "#include <hip/hip_bf16.h>", "#include <unistd.h>")
    assert "'unistd.h' file not found" in hip(LINE).err


def test_a_source_without_the_header_gets_a_hint(mdriver, edit):
    mdriver.write(f"mine/{KERNEL}", 'extern "C" __global__ void normalise() {}')
    assert "begins with #include <hip/hip_runtime.h>" in mdriver(LINE).err


@pytest.mark.gpu
@pytest.mark.parametrize(
    "include",
    [
        '#include "block_sum.h"',
        "#include <without_ending>",
        '#include "sub/link.h"',
        "#define TEXT(name) #name\n#define HEADER(stem) TEXT(stem##_sum.h)\n#include HEADER(block)",
    ],
    ids=["plain", "no ending", "link", "pasted"],
)
def test_editing_a_header_rebuilds(mdriver, edit, tmp_path, include):
    for name in ("without_ending", "sub/beside_the_link.h"):
        mdriver.write(f"mine/{name}", "#include <block_sum.h>")
    (tmp_path / "mine/sub/link.h").symlink_to(mdriver.write("elsewhere.h", '#include "beside_the_link.h"'))
    edit(KERNEL, '#include "block_sum.h"', include)
    mdriver(LINE).assert_passed()
    edit(HEADER, "float total = 0", "float total = 9")
    assert mdriver(LINE).code == 1


def bundle(images):
    """As clang-offload-bundler writes it."""
    entries = {b"host-x86_64-unknown-linux-gnu-": b""}
    entries |= {f"hipv4-amdgcn-amd-amdhsa--{arch}".encode(): image for arch, image in images.items()}
    head, body = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries)), b""
    for name, image in entries.items():
        head += struct.pack("<3Q", 4096 + len(body), len(image), len(name)) + name
        body += image
    return head.ljust(4096, b"\0") + body


def test_a_precompiled_code_object(hip, mdriver, edit, tmp_path):
    hip(f"compile - --arch gfx942,gfx90a -o built --solver {EXAMPLE}", stdin=SMALL).assert_passed()
    images = {arch: next(tmp_path.glob(f"built/{arch}/normalise-*.co")).read_bytes() for arch in ("gfx90a", "gfx942")}
    edit(SOLVER, "import Kernel,", "import CodeObject, Kernel,")
    edit(SOLVER, "[Launch(kernel,", '[Launch(CodeObject("k.co", "normalise"),')
    path = tmp_path / "mine/k.co"
    for content in (images["gfx942"], bundle(images)):
        path.write_bytes(content)
        hip(LINE).assert_passed()
    mdriver(LINE).assert_refused(3, "a precompiled code object needs an AMD GPU")
    hip.env(STANDIN_ARCH="gfx1100")(LINE).assert_refused(4, "wrong target", "k.co is for gfx90a, gfx942")
    for content, cause in ((images["gfx942"][:3000], "k.co is damaged"), (b"CCOB....", "--no-offload-compress")):
        path.write_bytes(content)
        hip(LINE).assert_refused(4, cause)
    path.write_bytes(images["gfx942"])
    edit(SOLVER, '"k.co", "normalise"', '"k.co", "normalize"')
    hip(LINE).assert_refused(4, "no kernel normalize in the code object, only normalise")
