"""The ops that mdriver lacks are declared as the original has them, so that they can go from a log to --driver."""

import json

import pytest

from mdriver.ops import all_ops
from tests.support import SHARED

FLAGS = SHARED / "miopendriver/flags"
LACKING = [op for op in all_ops() if not op.base_args]
outside_data = pytest.mark.outside_data
needs_the_tables = pytest.mark.skipif(not FLAGS.exists(), reason="the original's tables are not part of the project")


def test_each_exits_3(mdriver):
    mdriver.assert_all_refused({name: "mdriver lacks" for op in LACKING for name in op.unsupported}, "unsupported")


@outside_data
@needs_the_tables
def test_every_op_of_the_original_is_known():
    assert {path.stem for path in FLAGS.glob("*.json")} == {op.name for op in all_ops()}


@outside_data
@needs_the_tables
@pytest.mark.parametrize("op", LACKING, ids=lambda op: op.name)
def test_every_base_argument_and_flag_is_known(op):
    original = json.loads((FLAGS / f"{op.name}.json").read_text())
    assert set(original["base_args"]) <= set(op.unsupported)
    names = [name for flag in original["flags"] for name in (f"-{flag['short']}", f"--{flag['long']}") if name != "-"]
    assert not [name for name in names if not op.flags.by_token(name)]
