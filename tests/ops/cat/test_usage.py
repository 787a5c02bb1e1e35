"""Which inputs a line of cat has."""

from tests.support.lines import problem_of


def test_a_default_input_stays_only_if_it_can_be_joined(mdriver):
    assert problem_of("cat -1 3x32x128x128x128").lengths == (3, 2)
    assert problem_of("cat -1 3x32x128x128x128 --input2=").lengths == (3,)
    assert problem_of("cat -3 4x8 -8 5x8").lengths == (4, 5)
    mdriver("cat -1 4x8,NC").assert_passed().assert_lines(
        r"Note: -2 \(--input2\) is left out.*", r"Note: the suffix ,NC of -1 \(--input1\) has no effect.*"
    )


def test_in_a_script_the_op_is_told_from_the_shells_command(mdriver):
    script = "MIOpenDriver glu -D 4\ncat -n out.txt\ncat -1 4x8 -2 5x8\nsum -r 1.txt\nsum -n 4\n"
    assert mdriver("extract -", stdin=script).lines == ["1\tglu -D 4", "1\tcat -1 4x8 -2 5x8", "1\tsum -n 4"]


def test_flushing_subnormals_fails(mdriver):
    flushing = "[&, xs = share.gather(inputs)](u32 i) { return math::abs(xs[i]) < 0x1p-14f ? 0 : xs[i]; }"
    mdriver.assert_caught([("cat/cat.hip", "share.gather(inputs)", flushing)], ["catfp16 -1 40x32 -2 40x32"])
