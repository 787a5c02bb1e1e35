"""The RMS limit and each element's bound, seen through faults in bnorm."""

import re

import pytest

from tests.ops.bnorm.faults import COMMON, COUNT, FAULTS, SHAPE, TRAIN, Y, y_at


@pytest.mark.gpu
def test_element_check_fails_alone_and_the_report_reproduces_it(mdriver):
    faulty = mdriver.planted(y_at(777, "y + 0.03f"))
    result = faulty(f"bnormfp16 {TRAIN} -L NHWC --seed 5")
    failed, worst, count, again = result.lines[-4:]
    assert re.fullmatch(r"Forward batch norm verification FAILED on output: [\d.]+ > 1 \(worst element.*", failed)
    assert worst.startswith("  worst element: y[0, 3, 9, 3] is ")  # 777 = (9 * 14 + 3) * 6 + 3
    assert count == f"  wrong elements: 1 of {COUNT}"
    line = again.removeprefix("  reproduce: ")
    assert faulty.again(line, "").lines[-4:] == result.lines[-4:]
    check = faulty.again(line).records[0]["checks"][-1]
    assert check["rms"] < check["rms_limit"] == 2e-3 and check["worst"]["ratio"] > 1


@pytest.mark.gpu
def test_rms_check_fails_alone(mdriver):
    # One step of bf16 too high is within an element's bound, but no honest rounding does it everywhere.
    faulty = mdriver.planted((COMMON, Y, "return act(normalise[i](item.x[i])) * 1.005f;"))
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
    result = mdriver.planted(FAULTS["a NaN"][0])(f"bnorm {TRAIN} --json -")
    check = result.records[0]["checks"][-1]
    assert ": NaN" not in result.out and (check["rms"], check["worst"]["value"], check["wrong"]) == (None, None, 1)
