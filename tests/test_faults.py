"""Faults planted in the real kernels must be caught, and by the right check."""

import re

import pytest
from cases import TYPES

FORWARD, BACKWARD = "kernels/bnorm/forward.hip", "kernels/bnorm/backward.hip"
COMMON, CHANNELS = "kernels/bnorm/common.h", "kernels/bnorm/channels.h"
SHAPE = "-n 8 -c 6 -H 14 -W 14 -m 1 -i 1"
COUNT = 8 * 6 * 14 * 14
TRAIN = f"{SHAPE} -r 1"
Y = "return act(normalise[i](item.x[i]));"


def y_at(offset, value):
    return COMMON, Y, f"const float y = act(normalise[i](item.x[i])); return slot.offset + i == {offset} ? {value} : y;"


def at_the_end(statement):
    return FORWARD, "beta}, act);", f"beta}}, act); barrier(); if (place.reports() && c == 0) {{ {statement}; }}"


FAULTS = {
    "one wrong element": (y_at(777, "y + 0.03f"), TRAIN, "output"),
    "unwritten tail": ((COMMON, "slot.store(y,", f"if (slot.offset + VEC < {COUNT}) slot.store(y,"), TRAIN, "output"),
    "swapped scale and bias": (
        (FORWARD, "gamma = scale[c], beta = bias[c]", "gamma = bias[c], beta = scale[c]"),
        TRAIN,
        "output",
    ),
    "missing eps": ((FORWARD, "rsqrt(variance + eps)", "rsqrt(variance)"), TRAIN, "output"),
    "biased running variance": ((FORWARD, "variance * UNBIASED", "variance"), TRAIN, "running variance"),
    "no blending": ((FORWARD, "(1 - momentum) * old.mean + momentum * mean", "mean"), TRAIN, "running mean"),
    "a NaN": (y_at(5, "bit_cast<float>(0x7FC00000u)"), TRAIN, "output"),
    "write past the end": (at_the_end(f"y[{COUNT}] = x[0]"), TRAIN, "y: buffer overrun"),
    "write before the start": (at_the_end("running_var[-1] = 1"), TRAIN, "running_var: buffer underrun"),
    "changed input": (at_the_end("const_cast<PARAM_T*>(bias)[0] = scale[0]"), TRAIN, "bias: this input was changed"),
    "missing eps, backward": ((BACKWARD, "variance + eps", "variance"), f"{SHAPE} -b 1", "dx"),
    "dropped term of dx": ((BACKWARD, "gain * sum_g * PER_VALUE", "0"), f"{SHAPE} -b 1 -s 1", "dx"),
    "ignored activation": ((COMMON, Y, "return normalise[i](item.x[i]);"), f"{SHAPE} -m 0 -f 3", "output"),
}


@pytest.mark.gpu
@pytest.mark.parametrize("fault", FAULTS)
def test_planted_fault_fails_in_every_type(mdriver, fault):
    edit, flags, where = FAULTS[fault]
    faulty = mdriver.patched(edit)
    for base in TYPES[:3]:
        result = faulty(f"{base} {flags}")
        assert (result.code, result.err) == (1, ""), result.out
        assert f"FAILED on {where}" in result.out and "Verifies" not in result.out


@pytest.mark.gpu
def test_element_check_fails_alone_and_the_report_reproduces_it(mdriver):
    faulty = mdriver.patched(y_at(777, "y + 0.03f"))
    result = faulty(f"bnormfp16 {TRAIN} -L NHWC --seed 5")
    failed, worst, count, again = result.lines[-4:]
    assert re.fullmatch(r"Forward batch norm verification FAILED on output: [\d.]+ > 1 \(worst element.*", failed)
    assert worst.startswith("  worst element: y[0, 3, 9, 3] is ")  # 777 = (9 * 14 + 3) * 6 + 3
    assert count == f"  wrong elements: 1 of {COUNT}"
    line = again.removeprefix("  reproduce: mdriver ")
    assert faulty(line).lines[-4:] == result.lines[-4:]
    check = faulty.record(line, code=1)["checks"][-1]
    assert check["rms"] < check["rms_limit"] == 2e-3 and check["worst"]["ratio"] > 1


@pytest.mark.gpu
def test_rms_check_fails_alone(mdriver):
    # One step of bf16 too high is within an element's bound, but no honest rounding does it everywhere.
    faulty = mdriver.patched((COMMON, Y, "return act(normalise[i](item.x[i])) * 1.005f;"))
    line = "bnormbfp16 -n 64 -c 6 -H 14 -W 14 -m 1 -i 1 -f 10 -x 0.625 -y 0.625"
    assert mdriver.record(line)["status"] == "passed"
    (check,) = faulty.record(line, code=1)["checks"]
    assert check["wrong"] == 0 and check["rms"] > check["rms_limit"] == 2e-3


def test_rms_limit_replaces_the_limit(mdriver):
    result = mdriver(f"bnorm {SHAPE} -b 1 --rms-limit 1e-12")
    assert result.code == 1
    assert re.search(r"FAILED on dx: \S+ > 1e-12 \(RMS\)\nmax difference in dxout: [1-9]", result.out)
    assert f"wrong elements: 0 of {COUNT}" in result.out and "--rms-limit 1e-12" in result.lines[-1]


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (f"bnormbfp16 {SHAPE}", None),
        (f"bnormbfp16 {SHAPE} -f 10 -x 0.502 -y 0.502", "rounding to bf16"),
        (f"bnorm {SHAPE} -f 6", "power activation with gamma below 1 or above 10"),
        ("bnorm -n 2 -c 1 -H 1 -W 1 -b 1 --seed 3", "16 elements or fewer"),
    ],
)
def test_limit_is_widened_only_in_the_named_cases(mdriver, flags, reason):
    check = mdriver.record(flags.replace("-n 8", "-n 512"))["checks"][0]
    usual = 2e-3 if "16" in flags.split()[0] else 1e-4
    assert check["rms_widened"] == reason
    assert check["rms_limit"] > usual if reason else check["rms_limit"] == usual


def test_a_nan_makes_strict_json(mdriver):
    result = mdriver.patched(FAULTS["a NaN"][0])(f"bnorm {TRAIN} --json -")
    check = result.records[0]["checks"][-1]
    assert "NaN" not in result.out and (check["rms"], check["worst"]["value"], check["wrong"]) == (None, None, 1)


@pytest.mark.gpu
@pytest.mark.parametrize(("mode", "index", "kind"), [(1, "-100000", "underrun"), (2, f"{COUNT} + 100000", "overrun")])
def test_buffer_check_names_the_buffer_of_a_far_write(mdriver, mode, index, kind):
    result = mdriver.patched(at_the_end(f"y[{index}] = x[0]"))(f"bnorm {TRAIN} -V 0 --gpubuffer_check {mode}")
    assert result.code == 1 and re.search(f"FAILED on y: buffer {kind}: .*400000 bytes", result.out)


@pytest.mark.parametrize(("mode", "index", "kind"), [(1, "-1", "underrun"), (2, COUNT, "overrun")])
def test_on_cpu_buffer_check_also_catches_a_read_that_changes_nothing(mdriver, mode, index, kind):
    faulty = mdriver.patched(at_the_end(f"static_cast<void>(((const volatile float*)x)[{index}] + 0)"))
    faulty(f"bnorm {TRAIN}").assert_passed()
    result = faulty(f"bnorm {TRAIN} -~ {mode}")
    assert result.code == 1 and f"FAILED on x: buffer {kind}" in result.out


@pytest.mark.parametrize("wave", [32, 64])
@pytest.mark.parametrize("before", ["    PerElement<T> values;", "        Sums<N> total = {};"])
def test_missing_barrier_fails(mdriver, wave, before):
    indent = before[: -len(before.lstrip())]
    faulty = mdriver.patched((CHANNELS, f"{indent}barrier();\n{before}", before)).env(MDRIVER_CPU_WAVE=wave)
    assert faulty.record("bnorm -n 32 -c 16 -H 32 -W 32 -m 1 -i 1", code=1)["status"] == "failed"


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("barrier()", "is at the barrier on line"),
        ("*(volatile int*)8 = 0", "stray or misaligned access (address 0x8)"),
        ("__shared__ int few[2]; volatile int i = 2; few[i] = 0", "trapped"),
    ],
)
def test_a_crashing_kernel_is_reported_and_a_batch_carries_on(mdriver, statement, cause):
    faulty = mdriver.patched(at_the_end(statement))
    assert "RunForwardGPU() FAILED" in faulty(f"bnorm {TRAIN}").assert_refused(4, "kernel bnorm_forward", cause).out
    result = faulty.batch([f"bnorm {TRAIN}", f"bnorm {SHAPE} -b 1"])
    assert result.code == 4 and [record["status"] for record in result.records] == ["crashed", "passed"]


def test_a_compile_error_shows_the_compilers_message(mdriver):
    result = mdriver.patched((FORWARD, "rsqrt(variance", "rsqrt(varianse"))(f"bnorm {TRAIN}")
    assert result.code == 4 and re.search(r"forward\.hip:\d+:\d+: error: .*varianse", result.err)


@pytest.mark.gpu
@pytest.mark.parametrize("stamp", [0, 1])
def test_calls_on_a_fresh_and_on_a_used_workspace_are_both_checked(mdriver, stamp):
    done = "if (all_new) return total;"
    faulty = mdriver.patched(
        ("kernels/include/sums.h", done, f"if ((old_stamp & 1) == {stamp}) total.of[0] = 1e9f; {done}")
    )
    assert faulty.record("bnorm -n 32 -c 1 -m 1 -i 1 --threads 2", code=1)["variant"]["team"] > 1


def test_a_team_that_does_not_wait_fails(mdriver):
    faulty = mdriver.patched(("kernels/include/sums.h", "if (all_new) return total;", "return total;"))
    assert faulty.record("bnorm -n 32 -c 1 -m 1 --threads 8", code=1)["variant"]["team"] > 1


def test_a_search_does_not_hide_a_changed_input(mdriver):
    record = mdriver.patched(FAULTS["changed input"][0]).record(f"bnorm {TRAIN} -& 3", code=1)
    assert record["damage"] == [{"name": "bias", "what": "this input was changed"}] and "'-&' 3" in record["reproduce"]


def test_results_beyond_fp32_are_not_blamed_on_the_kernel(mdriver):
    mdriver(f"bnorm {SHAPE} -b 1 -f 6 -x 2 -z 70").assert_refused(2, "too large to be computed in fp32")
