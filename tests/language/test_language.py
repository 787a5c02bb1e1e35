"""What docs/kernel-language.md says that a kernel may use, on every back end."""

import re
from pathlib import Path

import pytest

from mdriver import kernels
from mdriver.runtime.source import UsersKernel
from tests.language.kernel import CONSTANTS, LINE, copying, solver_text, write
from tests.support.devices import assert_nvrtc_compiles
from tests.support.tiers import thorough

SPELLINGS = Path(__file__).with_name("spellings.hip").read_text()
TEMPLATE = """
    #include <hip/hip_runtime.h>
    namespace ops {
    template <class Data, unsigned Threads> __global__ void copy(const Data* x, Data* y, int count) {
        if (const int i = blockIdx.x * Threads + threadIdx.x; i < count) y[i] = x[i];
    }
    }
"""
# What a user had to supply once. Each is wrong on purpose, to show that it is the one in use.
WORKAROUNDS = """
    #include <hip/hip_fp16.h>
    constexpr float FLT_MAX = 7;
    typedef unsigned char uchar;
    __device__ inline float tanhf(float) { return 7; }
    __device__ inline unsigned __float_as_uint(float) { return 7; }
    __device__ inline float4 operator+(const float4&, const float4&) { return {7}; }
    __device__ inline __half2 __hadd2(__half2, __half2) { return {7, 7}; }
    __device__ inline float atomicMax(float*, float) { return 7; }
    #define M_PI 7.f
"""


def users_kernel(driver, name):
    return UsersKernel(driver.folder / "mine.hip", name, CONSTANTS, [kernels.INCLUDE, kernels.INCLUDE / "std"])


@pytest.mark.gpu
@pytest.mark.parametrize("wave", [thorough(32), 64])
def test_every_spelling_does_what_it_should(mdriver, wave):
    write(mdriver, SPELLINGS, "ops::copy<T, 128>")
    mdriver.env(MDRIVER_CPU_WAVE=wave)(LINE).assert_passed()


@pytest.mark.thorough
@pytest.mark.parametrize("arch", ["gfx942", "gfx1100", "gfx1201"])
def test_every_spelling_compiles_for_amd(mdriver, arch):
    from mdriver.runtime.amd import code_object
    from mdriver.runtime.amd.compiler import AmdCompiler

    write(mdriver, SPELLINGS)
    kernel = users_kernel(mdriver, "ops::copy<T, 128>")
    assert code_object.describe(AmdCompiler(arch).build(kernel)).kernel(kernel.name).most_threads == 128


@pytest.mark.thorough
def test_every_spelling_compiles_with_nvrtc(mdriver):
    write(
        mdriver, SPELLINGS + "__global__ void plain() {}\ntemplate __global__ void ops::copy<T, 64>(const T*, T*, int);"
    )
    assert_nvrtc_compiles([users_kernel(mdriver, "plain")])


@pytest.mark.gpu
@pytest.mark.thorough
def test_a_users_own_definitions_take_the_place_of_the_headers(mdriver):
    own = "FLT_MAX, M_PI, tanhf(x[0]), (float4{} + float4{}).x, float(__hadd2({}, {}).x), atomicMax(y, 0.f)"
    write(mdriver, copying(f"for (float own : {{{own}}}) assert(own == 7 && __float_as_uint(0) == 7);", WORKAROUNDS))
    mdriver(LINE).assert_passed()


@pytest.mark.gpu
@pytest.mark.thorough
@pytest.mark.parametrize("claim", ["(count ? a + b : 0.f) == 2049", "float(count ? a + b : a) == 2048"])
def test_the_sum_of_two_halves_is_a_float_unless_the_file_needs_a_half(mdriver, claim):
    statement = f"const __half a = 2048, b = 1; assert({claim} && __hadd(a, b) == 2048);"
    write(mdriver, copying(statement, "#include <hip/hip_fp16.h>"))
    mdriver(LINE).assert_passed()


@pytest.mark.gpu
def test_each_instance_of_a_template_is_its_own_kernel(mdriver):
    write(mdriver, TEMPLATE, "ops::copy<float, 128>")
    mdriver.write("other.py", solver_text("ops::copy<float, 64>"))
    records = mdriver.batch([LINE, LINE.replace("mine", "other")]).records
    assert [record["status"] for record in records] == ["passed", "failed"]


@pytest.mark.parametrize("name", ["copy<", "copy(); int x", "1copy", ""])
def test_what_is_no_name_is_refused(mdriver, name):
    write(mdriver, TEMPLATE, name)
    mdriver(LINE).assert_refused(2, "a kernel's name must be an identifier")


@pytest.mark.thorough
def test_a_template_on_amd_from_source_a_folder_and_a_code_object(hip, tmp_path):
    write(hip, TEMPLATE, "ops::copy<T, 128>")
    hip(LINE).assert_passed()
    built = hip("compile - --arch gfx942 -o built", stdin=LINE)
    assert built.code == 0 and "ops::copy<T, 128>" in built.out, built.err
    hip.without("ziglang")(f"{LINE} --kernel-dir built").assert_passed()

    (path,) = tmp_path.glob("built/gfx942/ops_copy*.co")
    hip.write("mine.py", solver_text(kernel=f"CodeObject('{path}', 'ops::copy<float,128>')"))
    hip(LINE).assert_passed()
    hip.write("mine.py", solver_text(kernel=f"CodeObject('{path}', 'ops::copy<float, 64>')"))
    hip(LINE).assert_refused(4, "no kernel ops::copy<float, 64> in the code object, only ops::copy<float, 128u>")
    write(hip, TEMPLATE, "ops::copy")
    hip(LINE).assert_refused(4, "there is no kernel ops::copy in mine.hip")


@pytest.mark.gpu
def test_a_failed_assertion_names_its_line_and_thread(mdriver):
    write(mdriver, copying("assert(i != 133);"))
    result = mdriver.with_worker(LINE)
    assert result.code == 4 and "mine.hip:6" in result.err and "i != 133" in result.err, result.err
    assert re.search(r"block:? \[?1\b.*thread:? \[?5\b", result.err), result.err


@pytest.mark.gpu
@pytest.mark.parametrize("option", [thorough(""), "--in-process"])
def test_printf_goes_to_stderr_and_ndebug_drops_assertions(mdriver, option):
    statement = 'assert(false); if (i == 7) printf("thread %d has %.1f in %s\\n", threadIdx.x, 0.5f, "hand");'
    write(mdriver, copying(statement, "#define NDEBUG\n#include <cassert>"))
    result = mdriver.with_worker(f"{LINE} {option}")
    assert result.code == 0 and "thread 7 has 0.5 in hand\n" in result.err and "in hand" not in result.out, result.err
    assert "Note: printf in mine.hip goes to stderr" in result.out + result.err


@pytest.mark.thorough
def test_printf_on_amd_has_a_note(hip):
    write(hip, copying('if (count < 0) printf("never");'))
    assert hip.record(LINE)["notes"] == ["Note: printf in mine.hip prints nothing on hip; use --backend cpu."]
    assert "printf in mine.hip prints nothing on hip" in hip("compile - --arch gfx942 -o built", stdin=LINE).err
    write(hip, copying('// printf("never");'))
    assert hip.record(LINE)["notes"] == []


@pytest.mark.parametrize("shuffle", ["__shfl(i, 0)", thorough("__shfl(i, 0, 16)")])
def test_a_shuffle_that_some_lanes_of_its_run_miss_is_reported(mdriver, shuffle):
    write(mdriver, copying(f"if (threadIdx.x < 8) {shuffle};"))
    mdriver(LINE).assert_refused(4, "is at the shuffle on line 6", "returned")
