"""On cpu, a stray or misaligned access in a user's kernel names the memory, the thread and the line."""

import pytest

from tests.language.kernel import COUNT, LINE, copying, write
from tests.support.tiers import thorough

CULPRIT = "kernel copy, block 1, thread 5, at mine.hip:6"
OF_X, OF_Y = (f"of {name}, which has {4 * COUNT} bytes" for name in "xy")
MISALIGNED = "misaligned access, which needs a multiple of 16 bytes"
SHARED = "__shared__ float tile[8], next[8]; extern __shared__ float dynamic[];"


@pytest.fixture
def mdriver(mdriver):
    return mdriver.env(MDRIVER_CPU_SHUFFLE=None)


def run(mdriver, statement, options="", **launch):
    write(mdriver, copying(f"if (i == 133) {statement};", SHARED), **launch)
    return mdriver(f"{LINE} {options}")


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("y[count] = 0", f"y: buffer overrun: stray write of 4 bytes at offset 1000 {OF_Y}"),
        ("y[i] += 0 * x[-100000000L]", f"x: buffer underrun: stray read of 4 bytes at offset -400000000 {OF_X}"),
        thorough("y[i] += 0 * x[count]", f"x: buffer overrun: stray read of 4 bytes at offset 1000 {OF_X}"),
        thorough("y[i - 134u] = 0", f"y: buffer overrun: stray write of 4 bytes at offset {2**34 - 4} {OF_Y}"),
        thorough("atomicAdd(y - 1, 1)", f"y: buffer underrun: stray write of 4 bytes at offset -4 {OF_Y}"),
        thorough(
            "((float4*)y)[62] = ((float4*)x)[0]", f"y: buffer overrun: stray write of 16 bytes at offset 992 {OF_Y}"
        ),
    ],
)
def test_an_access_outside_its_buffer_fails_the_run(mdriver, statement, fault):
    result = run(mdriver, statement)
    assert result.code == 1 and f"{fault}, by {CULPRIT}" in result.out, result.out + result.err


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        (
            "*(float4*)y = *(float4*)(x + 1)",
            f"{MISALIGNED}, at offset 4 {OF_X}",
        ),
        (
            "tile[count - 242] = next[0]",
            "stray write of 4 bytes, at offset 32 of the shared variable tile, which has 32",
        ),
        thorough(
            "*(float2*)(y + 1) = float2{}", f"misaligned access, which needs a multiple of 8 bytes, at offset 4 {OF_Y}"
        ),
        thorough("y[0] = dynamic[4]", "stray read of 4 bytes, at offset 16 of the launch's dynamic shared memory"),
        thorough(
            "*(float4*)(dynamic + 1) = float4{}",
            f"{MISALIGNED}, at offset 4 of the launch's",
        ),
        thorough(
            "*(float*)(size_t(count) << 50) = 0", f"stray write of 4 bytes, at {COUNT << 50:#x}, far from any buffer"
        ),
        thorough(
            "*(float4*)&tile[i % 4] = make_float4(1, 2, 3, 4)", f"{MISALIGNED}, at offset 4 of the shared variable tile"
        ),
        thorough("abort()", "trapped"),
    ],
)
def test_any_other_bad_access_is_a_crash(mdriver, statement, fault):
    run(mdriver, statement, shared=16).assert_refused(4, f"{CULPRIT}: {fault}")


@pytest.mark.parametrize("reach", ["_NEAR_NULL", "_NEAR_STACK"])
def test_the_nearest_memory_is_blamed_if_several_are_within_reach(mdriver, reach):
    crowded = mdriver.setting(f"mdriver.runtime.cpu.failures.{reach}", 1 << 63)
    run(crowded, "tile[count - 242] = next[0]", shared=16).assert_refused(4, "at offset 32 of the shared variable tile")


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("statement", "place"),
    [
        ("y[0] = dynamic[4]", "at offset 16 of the launch's dynamic shared memory"),
        ("((float*)0)[count << 20] = tile[0]", f"at offset {4 * COUNT << 20} of a null pointer"),
    ],
)
def test_shared_memory_and_null_are_told_apart_on_one_thread(mdriver, statement, place):
    """Debian's Python, on which CI runs this, has its heap in the first gigabyte."""
    run(mdriver, statement, "--threads 1", shared=16).assert_refused(4, place)


def test_a_null_pointer_in_a_function_of_a_launch_with_two_dimensions(mdriver):
    put = "__device__ __forceinline__ void put(float* to) { to[2] = 1; }"
    source = copying("if (i == 133 && threadIdx.y) put(absent);", put).replace("int count", "int count, float* absent")
    write(mdriver, source, threads=(128, 2), arguments="['x', 'y', count, None]")
    mdriver(LINE).assert_refused(
        4,
        "block 1, thread (5, 1), at mine.hip:2, called from mine.hip:6: stray write of 4 bytes, at offset 8 of a null",
        "None for argument 4",
    )


@pytest.mark.thorough
@pytest.mark.parametrize("index", ["count", "1 << 28"])
def test_an_overrun_on_a_probes_data_alone_is_traced(mdriver, index):
    write(mdriver, copying(f"if (i < count && isnan(x[i])) y[{index}] = 0;"))
    result = mdriver(LINE)
    assert result.code == 1 and "y: buffer overrun: stray write" in result.out and "at mine.hip:6" in result.out


@pytest.mark.thorough
def test_a_variant_that_overruns_in_a_search_is_traced(mdriver):
    write(mdriver, copying("if (i == 256) y[count] = 0;"))
    plans = """
    def plans(self, problem, device):
        (usual,) = self.plan(problem, device).launches
        return [Plan([Launch(usual.kernel, n, 128, usual.arguments)], variant={"blocks": n}) for n in (2, 3)]
    """
    mdriver.write("mine.py", (mdriver.folder / "mine.py").read_text() + plans)
    record = mdriver.record(f"{LINE} --tuning_policy 3", code=1)
    assert record["variant"] == {"blocks": 3} and "block 2, thread 0, at mine.hip:6" in record["message"]


@pytest.mark.thorough
def test_a_check_that_takes_too_long_is_given_up_with_a_note(mdriver):
    source = copying("\n#ifdef MDRIVER_CHECKS_ACCESSES\nfor (;;) ((volatile float*)y)[0] = 0;\n#endif\n")
    write(mdriver, source)
    record = mdriver.setting("mdriver.harness.access_check._LONGEST_S", 0.01).record(LINE)
    assert record["status"] == "passed" and "checking every access was given up" in record["notes"][0]


@pytest.mark.thorough
def test_without_the_check_a_harmless_read_passes(mdriver):
    statement = "(void)((const volatile float*)x)[count]"
    assert run(mdriver, statement).code == 1
    run(mdriver.env(MDRIVER_CPU_CHECK=0), statement).assert_passed()
    run(mdriver.env(MDRIVER_CPU_CHECK="no"), statement).assert_refused(2, "MDRIVER_CPU_CHECK must be 0 or 1")
