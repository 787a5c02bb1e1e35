"""Faults planted in the convolution's kernels must be caught in every type, and by every kind of check."""

import re

import numpy as np
import pytest

from tests.ops.conv import injections as conv_injections
from tests.ops.conv.problems import FLOATS, TYPES
from tests.support.tiers import in_turns, thorough

pytestmark = pytest.mark.gpu
DIRECT, FORMULAS, SUM = "conv/direct.hip", "conv/formulas.h", "lib/tiles/sum.h"
KINDS = [*TYPES, "conv -M 0", "convfp16 -U fp8 -R fp8 -T bf8"]
LAYER = "-n 4 -c 64 -H 12 -W 12 -k 8 -p 1 -q 1"
LONG = "-n 32 -c 2 -H 58 -W 58 -k 4 -F 4"  # 100,352 terms
WRITE = "result.write(offset, sum);"
BORDER_TAP = (
    FORMULAS,
    "if (!g.x.size.holds(input)) return;",
    "if (!g.x.size.holds(input) || (input[1] + input[2] + tap[1] + tap[2] + at.image == 0)) return;",
)
DW_TERM = (FORMULAS, "++n) sum.add(", "++n) if (n != 7 || pixel != 1234) sum.add(")


def outcome(driver, lines, options=""):
    result = driver.batch(lines, f"{options} -- -i 1 -S direct")
    assert len(result.records) == len(lines) and result.code == any(r["status"] == "failed" for r in result.records)
    return [record["status"] for record in result.records]


@pytest.mark.parametrize("kind", [kind if kind in ("conv", "convbfp16") else thorough(kind) for kind in KINDS])
def test_a_dropped_tap_at_a_corner_and_a_dropped_term_of_dw(mdriver, kind):
    lines = [f"{kind} {LAYER} -F 1", *[f"{kind} {LONG}"] * (kind != "convint8")]
    assert outcome(mdriver.planted(BORDER_TAP, DW_TERM), lines) == ["failed"] * len(lines)


@pytest.mark.thorough
def test_zeros(mdriver):
    lines = [f"{kind} {LAYER} -F {bit}" for kind in KINDS for bit in ((1,) if kind == "convint8" else (1, 2, 4))]
    assert outcome(mdriver.planted((DIRECT, WRITE, "result.write(offset, 0 * sum);")), lines) == ["failed"] * len(lines)


@pytest.mark.thorough
def test_16_bit_accumulation(mdriver):
    narrow = [
        (SUM, "return math::fma(a, b, sum);", "return rounded<fp16>(math::fma(a, b, sum));"),
        (SUM, "return u32(a * b) + u32(sum);", "return short(a * b + sum);"),
    ]
    lines = [f"{kind} {LAYER} -k 64 -F 1" for kind in KINDS]
    assert outcome(mdriver.planted(*narrow), lines) == ["failed"] * len(lines)


def test_tf32_or_an_omitted_cast_where_it_was_not_asked_for(mdriver):
    always_tf32 = (SUM, "if constexpr (SAME<As, T>) return stored;", "if (1) return rounded<tf32>(stored);")
    lines = [f"conv {LAYER} -F {bit} {flags}" for flags in ("", "-M 0", "-U bf16 -T bf16") for bit in (1, 4)]
    assert outcome(mdriver.planted(always_tf32), lines) == ["failed"] * 2 + ["passed"] * 2 + ["failed"] * 2


def test_the_exact_pass_sees_what_rounding_hides(mdriver):
    rare = (FORMULAS, "++n) sum.add(", "++n) if (n || pixel || at.point[1]) sum.add(")
    loose = mdriver.injecting(conv_injections.loosen_the_direct_chain)
    result = loose.planted(rare)(f"conv {LONG} -n 512 -i 1 -S direct --rms-limit 1 --probes terms")
    assert result.code == 1
    assert "Check: wrw: full, all 72 elements; full, all 72 elements exactly, on integers (wrong)" in result.lines


@pytest.mark.parametrize(("bit", "base"), in_turns([1, 2, 4], FLOATS[:3]))
def test_the_checksum_sees_what_the_samples_miss(mdriver, bit, base):
    line = f"{base} -n 40 -c 40 -H 6 -W 6 -k 6 -F {bit} --check sampled -i 1 -S direct"
    one_wrong = (DIRECT, WRITE, "result.write(offset, sum + (offset == 1594) * 20);")
    good, bad = mdriver.record(line), mdriver.planted(one_wrong).record(line, code=1)
    (samples,), (checksum,) = bad["checks"], bad["further_checks"]
    assert [check["coverage"] for check in good["checks"] + good["further_checks"]] == ["sampled", "checksum"] * 2
    assert (samples["passed"], checksum["passed"], checksum["name"]) == (True, False, {1: "y", 2: "dx", 4: "dw"}[bit])
    assert (good["status"], bad["status"]) == ("passed", "failed") and "--check sampled" in bad["reproduce"]


def test_the_checksum_on_integers_sees_a_dropped_term(mdriver):
    dropped = (FORMULAS, "++n) sum.add(", "++n) if (n != 7 || pixel != 1234 || c != 17) sum.add(")
    record = mdriver.planted(dropped).record(f"convfp16 {LONG} -c 32 -k 2 -i 1 -S direct --check sampled", code=1)
    assert [(check["coverage"], check["exact"]) for check in record["further_checks"] if not check["passed"]] == [
        ("checksum", True)
    ]


def test_zeros_fail_where_the_bound_is_loose(mdriver, tmp_path):
    zeros = (DIRECT, WRITE, "result.write(offset, 0 * sum);")
    loose = mdriver.injecting(conv_injections.loosen_the_direct_chain)
    np.random.default_rng(0).normal(0, 1e-4, 2**20).astype("f2").tofile(tmp_path / "small")
    np.random.default_rng(0).uniform(-1, 1, 2**20).astype("f4").tofile(tmp_path / "plain")
    lines = [f"convfp16 {LAYER} -F 4 -D small", f"conv {LONG} -n 64 -k 1 -d plain --alpha 2 --beta -1"]
    for record, exact in zip(
        loose.planted(zeros).batch(lines, "-- -i 1 -S direct --probes terms").records, (False, True), strict=True
    ):
        assert [check["exact"] for check in record["checks"] + record["further_checks"] if not check["passed"]] == [
            exact
        ]
    assert "rests on the integers" in loose(f"{lines[1]} -i 1 -S direct").assert_passed().out


@pytest.mark.thorough
def test_honest_results_that_saturate_round_or_are_mostly_zero(mdriver, tmp_path):
    blends = [
        "convfp8 --alpha 100",
        "convfp16 --beta 1e5",
        "convint8 --alpha 1e5",
        "convint8 --alpha 0.013",
        "conv --alpha 0",
    ]
    lines = [f"{blend} -n 64 -c 8 -H 20 -W 20 -k 16 -F 1 --check sampled" for blend in blends]
    lines += [
        f"{blend} {LONG} -c 4 -H 20 --check sampled" for blend in ("convfp16 --alpha -0.3 --beta 1", "conv --alpha 0")
    ]
    lines += [f"conv -n 1 -c 1 -H 5 -W 5 -k 256 -y 1 -x 1 -u 5 -v 5 -F 2 --seed {seed}" for seed in (42, 111)]
    np.full(999, 60000, "f2").tofile(tmp_path / "large")
    mdriver.assert_every_pass(
        [*lines, "convfp16 -n 2 -c 4 -H 6 -W 6 -k 4 -d large -e large -b 1 -F 1"], "-- -i 1 -S direct"
    )


def test_an_overrun_during_find_is_put_down_to_its_solver(mdriver):
    overrun = (DIRECT, WRITE, "result.write(offset, sum), result.write(result.count, sum);")
    record = mdriver.planted(overrun).record(f"conv {LAYER} -k 64 -F 1 -S -1", code=1)
    assert record["damage"][0]["name"] == "y" and record["reproduce"].endswith("--solver direct")


def test_a_slow_reference_is_sampled_unless_the_full_one_is_forced(mdriver):
    impatient = mdriver.setting("mdriver.host_ref.conv._SLOW_SECONDS", 0)
    line = "conv -n 40 -c 4 -H 6 -W 6 -k 6 -F 1 -i 1"
    sampled = r"Check: fwd: sampled, \d+ of 3840 elements; checksum over all; .* integers; --check full .*"
    assert re.fullmatch(sampled, impatient(line).assert_passed().lines[-1])
    assert impatient(f"{line} --check full").assert_passed().lines[-1] == "Check: fwd: full, all 3840 elements"


def test_the_lines_of_a_failure_and_its_reproduction(mdriver):
    faulty = mdriver.planted(BORDER_TAP)
    result = faulty(f"convbfp16 {LAYER} -F 3 -i 1 --solver all")
    assert (result.code, result.err) == (1, "")
    first = next(at for at, line in enumerate(result.lines) if "FAILED" in line)
    expected = [
        r"Forward Convolution FAILED: [\d.e+]+ > 1 \(worst element.*",
        r"  worst element: y\[0, \d, 1, 1\] is .*",
        "  wrong elements: 8 of 4608",
        "  where: all at N = 0; all at H = 1; all at W = 1",
        r"Check: fwd: full, all 4608 elements \(wrong\)",
        "  reproduce: .*mdriver convbfp16 .* -F 1 .* --solver direct",
    ]
    for line, pattern in zip(result.lines[first:], expected, strict=False):
        assert re.fullmatch(pattern, line)
    passed = re.search(r"Ranking: fwd.*\n((?:  \d. \w+ .* passed\n)+)  \d. direct .* FAILED\n", result.out)[1]
    on_hopper = ["hopper", "halo_hopper"] * ("sm_90" in result.out)
    assert sorted(re.findall(r"\d\. (\w+) ", passed)) == sorted(["implicit_gemm", "matrix", "halo", *on_hopper])
    assert faulty(result.lines[first + 5].split("mdriver ")[1]).code == 1


@pytest.mark.thorough
def test_a_wrong_bias_fails_in_every_type(mdriver):
    next_channel = ("conv/bias.hip", "channel_at(offset)]", "channel_at(offset) ^ 1]")
    last_image = (
        "conv/bias.hip",
        "        sum = multiply_add",
        "        if (pixel < 3 * plane) sum = multiply_add",
    )
    records = mdriver.planted(next_channel, last_image).batch(
        [f"{base} {LAYER} -b 1" for base in TYPES], "-- -i 1 -S direct"
    )
    assert all((record["status"] == "failed") == record["pass"].startswith("bias") for record in records.records)
    assert sum(record["status"] == "failed" for record in records.records) == 11
