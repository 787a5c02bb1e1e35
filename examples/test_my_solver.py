"""Run with: pytest examples"""

from pathlib import Path

import pytest

import mdriver

SOLVER = Path(__file__).with_name("my_solver.py")


@pytest.mark.parametrize("base_arg", ["bnorm", "bnormfp16", "bnormbfp16"])
def test_training(base_arg):
    (record,) = mdriver.run(f"{base_arg} -n 8 -c 5 -H 13 -W 13 -m 1 -F 1 -s 1 --solver '{SOLVER}'")
    assert record["status"] == "passed", record["message"]
