"""What is particular to the optimisers: the step, and a verdict on all of the state."""

import pytest

from tests.ops.adam.cases import ADAM
from tests.support.lines import in_every_type, problem_of
from tests.support.tiers import thorough


def test_the_step_is_the_number_of_calls_unless_it_is_given():
    assert [problem_of(f"adam {flags}").step for flags in ("", "-i 3", "-i 3 --step 500")] == [10, 3, 500]


def test_the_scale_gets_a_note_without_amp(mdriver):
    mdriver("adam -d 8 -s 4 -f 1 -V 0").assert_passed().assert_lines(r"Note: -s .* without amp.", r"Note: -f .*")


def test_an_unchanged_parameter_fails_the_first_check_in_every_type(mdriver):
    edit = ADAM, "u.keep * ws[i] - u.step_size *", "ws[i] - 0 *"
    lines = in_every_type("adam{} -d 999", "adam{} -d 999 -l 0.00001 --step 5000", "transformersadamw{} -d 999")
    for record in mdriver.assert_caught([edit], lines, "--probes none"):
        assert [check["name"] for check in record["checks"] if not check["passed"]] == ["w"]


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("share.write(v, new_v);", "", "adambfp16"),
        thorough("share.write(m, new_m);", "", "adambfp16"),
        thorough("if (AMSGRAD) share.write(vmax, divisor);", "", "adambfp16 -a 1"),
        thorough("math::maximum(vmaxs[i], new_v(i))", "vmaxs[i]", "adambfp16 -a 1"),
        thorough("u.beta2 * vs[i]", "vs[i]", "adambfp16"),
        ("math::sqrt(divisor(i)) + u.eps", "math::sqrt(divisor(i) + u.eps)", "adambfp16"),
        thorough("u.keep * ws[i]", "ws[i]", "adamwbfp16 -W 0.01"),
        thorough("u.penalty * ws[i]", "0", "adambfp16 -W 0.0001"),
        thorough("if (AMP && *found_inf) return;", "", "ampadam"),
        thorough("u.sign / *scale", "u.sign / 65536", "ampadam"),
        thorough("u.keep * ws[i]", "ws[i]", "ampadamwfp16 -W 0.01 -f 1"),
    ],
)
def test_each_part_of_the_step_counts(mdriver, old, new, line):
    mdriver.assert_caught([(ADAM, old, new)], [f"{line} -d 999 --step 10"])


def test_moments_by_interpolation_pass(mdriver):
    edits = [
        (ADAM, "u.beta1 * ms[i] + (1 - u.beta1) * g(i)", "g(i) + u.beta1 * (ms[i] - g(i))"),
        (ADAM, "u.beta2 * vs[i] + (1 - u.beta2) * g(i) * g(i)", "g(i) * g(i) + u.beta2 * (vs[i] - g(i) * g(i))"),
    ]
    mdriver.planted(*edits).assert_all_pass(["adam -d 30000"])
