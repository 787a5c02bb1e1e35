"""The ops that mdriver lacks are declared as the original has them, so that they can go from a log to --driver."""

import pytest

from mdriver.ops import all_ops
from tests.support import ROOT
from tests.support.cases import folder_of, original_of

LACKING = [op for op in all_ops() if not op.base_args]


def test_each_exits_3(mdriver):
    mdriver.assert_all_refused({name: "mdriver lacks" for op in LACKING for name in op.unsupported}, "unsupported")


def test_every_op_of_the_original_is_known():
    assert {path.parent for path in ROOT.glob("tests/ops/*/original.json")} == {folder_of(op) for op in all_ops()}


@pytest.mark.parametrize("op", LACKING, ids=lambda op: op.name)
def test_every_base_argument_and_flag_is_known(op):
    original = original_of(op)
    assert set(original["base_args"]) <= set(op.unsupported)
    names = [name for long, short, _ in original["flags"] for name in (f"-{short}", f"--{long}") if name != "-"]
    assert not [name for name in names if not op.flags.by_token(name)]
