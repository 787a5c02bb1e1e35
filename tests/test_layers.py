"""What holds for all the other layers alike."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT

from mdriver.base.errors import MdriverError
from mdriver.commands.lib.request import read_request, supported_base_args, syntax_of
from mdriver.ops.base_args import OP_OF

LAYERS = ("activ", "pool", "softmax", "lrn", "gemm", "tensorop", "reduce", "dropout", "CBAInfer")
SHARED = ROOT.parent / "shared"
outside_data = [pytest.mark.outside_data, pytest.mark.skipif(not SHARED.exists(), reason="not part of the project")]


def needs_outside_data(test):
    return outside_data[0](outside_data[1](test))


def test_the_readme_says_of_every_op_whether_mdriver_has_it():
    rows = re.findall(r"^\| (`.*?) \| .*? \| \[?(yes|no)\b", (ROOT / "README.md").read_text(), re.M)
    told = {OP_OF[name]: answer == "yes" for names, answer in rows for name in re.findall(r"\w+", names)}
    present = {OP_OF[name] for name in supported_base_args()}
    assert told == {op: op in present for op in OP_OF.values()}


@pytest.mark.gpu
@pytest.mark.thorough
def test_each_verifies_with_no_flags(mdriver):
    mdriver.assert_every_pass([f"{op}bfp16" for op in LAYERS], "-- -i 1")


def test_the_types_that_they_lack_exit_3(mdriver):
    names = ("CBAInferint8", "CAInferint8", "reduceint", "reduceint8", "reducefp8", "reducebfp8")
    mdriver.assert_all_refused(dict.fromkeys(names, "mdriver lacks"), "unsupported")


@needs_outside_data
@pytest.mark.parametrize("op", LAYERS)
def test_every_flag_is_the_originals(op):
    original, table = json.loads((SHARED / f"miopendriver/flags/{op}.json").read_text()), syntax_of(op).FLAGS
    assert {*original["base_args"], f"{op}bfp16"} <= set(supported_base_args())
    typed = []
    for flag in original["flags"]:
        long, short, default = list(flag.values())[:3]
        assert table[long].short == short
        typed += [f"-{short}", default] * bool(default)
    assert read_request([op, *typed]).problems == read_request([op]).problems


@needs_outside_data
@pytest.mark.thorough
def test_a_log_of_every_form_replays_but_for_its_rnn(mdriver):
    result = mdriver(f"batch {SHARED}/cases/mixed.log --json - -- -i 1")
    others = [
        (record["command"].split()[0], record["status"]) for record in result.records if record["status"] != "passed"
    ]
    assert (result.code, others, len(result.records)) == (3, [("rnn", "unsupported")], 17)


_VALUES = st.sampled_from(
    ["0", "1", "2", "3", "5", "7", "-1", "0.5", "1e-30", "2,3", "0,1", "2x3x4x5", "avg", "NHWC", "", "same"]
)


@pytest.mark.parametrize("op", LAYERS)
@settings(max_examples=150)
@given(data=st.data())
def test_any_flags_give_a_message_or_problems_that_their_commands_give_again(op, data):
    letters = re.findall(r" (-\S) {8}", "\n".join(syntax_of(op).FLAGS.help_lines()))
    harmless = [letter for letter in letters if letter not in {"pool": ["-l"]}.get(op, [])]  # it makes a folder
    pairs = data.draw(st.lists(st.tuples(st.sampled_from(harmless), _VALUES), max_size=4))
    try:
        problems = read_request([op, *(word for pair in pairs for word in pair)]).problems
    except MdriverError as error:
        assert error.status in ("invalid", "unsupported") and str(error)
        return
    for problem in problems:
        assert [again.command for again in read_request(problem.command.split()).problems] == [problem.command]
