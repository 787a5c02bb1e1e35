"""Each op's flags are the original's, and whatever is typed gives a problem or a message."""

import contextlib
import itertools
import re
import statistics

from hypothesis import given, settings
from hypothesis import strategies as st

from mdriver.base.errors import MdriverError, UsageError
from mdriver.commands.lib.request import read_request
from mdriver.core.flags import Purpose
from tests.conformance.each import every_op
from tests.support import ROOT
from tests.support.cases import OPS, cases_of, folder_of, original_of
from tests.support.lines import problems_of

VALUES = ["0", "1", "2", "3", "5", "7", "10", "-1", "0.5", "1e-7", "1e-30", "16777217", "2,3", "0,1", "2x3x4x5", "avg"]
VALUES += ["NHWC", "ndhwc", "", "same", "x"]


@every_op
def test_every_base_argument_is_the_originals(op):
    for base_arg, type_name in original_of(op)["base_args"].items():
        assert base_arg in op.known_base_args
        if base_arg in op.base_args:
            tensors = problems_of(f"{base_arg} {cases_of(op).small[0]}")[0].tensors
            assert type_name in {tensor.dtype.name for tensor in tensors}, base_arg
    assert f"{op.name}bfp16" in op.base_args or list(original_of(op)["base_args"].values()) == ["fp32"]


def test_every_op_of_the_original_runs():
    assert {path.parent for path in ROOT.glob("tests/ops/*/original.json")} == {folder_of(op) for op in OPS}


@every_op
def test_every_flag_has_the_originals_letter_and_default(op):
    for long, short, default in original_of(op)["flags"]:
        flag = op.flags[long]
        assert flag.short == short, long
        if default:
            assert flag.read(flag.default) == flag.read(cases_of(op).other_defaults.get(long, default)), long


@every_op
def test_typing_the_defaults_changes_nothing(op):
    typed = []
    for pair in ([f"-{short}", default] for _, short, default in original_of(op)["flags"] if default):
        assert read_request([op.name, *pair]).problems == problems_of(op.name)
        try:
            assert read_request([op.name, *typed, *pair]).problems == problems_of(op.name)
            typed += pair
        except UsageError as error:
            assert "two ways to give the shape" in str(error)


@every_op
def test_every_flag_declares_its_purpose(op):
    assert list(op.flags) and not [flag.long for flag in op.flags if flag.purpose is Purpose.UNDECLARED]


@every_op
def test_help_lists_every_flag_as_the_original_does(mdriver, op):
    result = mdriver(f"{op.name} --help")
    assert (result.code, result.err, result.lines[1:3]) == (0, "", ["MIOpen Driver Input Flags: ", ""])
    by_letter = sorted(original_of(op)["flags"], key=lambda flag: (not flag[1], flag[1]))
    openings = (f"      --{long:<19}{'-' + short if short else '  '}        " for long, short, _ in by_letter)
    result.assert_lines(*(re.escape(opening) + r"\S.*" for opening in openings))
    assert "--backend" in result.out


def pairs_to_draw(op):
    """Every flag with every value. For each flag, the values that it can read by themselves weigh the most."""
    pairs = []
    for flag in op.flags:
        readable = []
        for value in VALUES:
            with contextlib.suppress(ValueError):
                flag.read(value)
                readable.append(value)
        favoured = itertools.islice(itertools.cycle([flag.default, *readable]), 6 * len(VALUES))
        pairs += [(flag.spellings[0], value) for value in (*favoured, *VALUES)]
    return pairs


@every_op
def test_any_flags_give_a_message_or_problems_that_their_commands_give_again(op):
    accepted = []

    @settings(max_examples=150)
    @given(st.lists(st.sampled_from(pairs_to_draw(op)), min_size=1, max_size=4))
    def check(pairs):
        try:
            problems = read_request([op.name, *itertools.chain(*pairs)]).problems
        except MdriverError as error:
            assert error.status in ("invalid", "unsupported") and str(error)
            problems = ()
        accepted.append(bool(problems))
        for problem in problems:
            again = problems_of(problem.command)
            assert problem in again and {one.command for one in again} == {problem.command}

    check()
    assert 0.25 < statistics.fmean(accepted) < 0.95
