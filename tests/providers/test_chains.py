"""A plan's chain, by output."""

import pytest

SOLVER = """
from dataclasses import replace
from mdriver import Solver
from mdriver.kernels.norm import SOLVERS

class Borrowed(Solver):
    op = "t5layernorm"

    def plan(self, problem, device):
        return replace(SOLVERS[0].plan(problem, device), chain={chain})
"""
LINE = "t5layernorm -X 300x300 -F 2 -i 1 --solver own.py"


def error_over_bound(mdriver, chain):
    """Of each output's worst element."""
    mdriver.write("own.py", SOLVER.format(chain=chain))
    return {check["name"]: check["worst"]["ratio"] for check in mdriver.record(LINE)["checks"]}


@pytest.mark.gpu
@pytest.mark.parametrize(("short", "other"), [("dx", "dw"), ("dw", "dx")])
def test_a_short_chain_tightens_one_outputs_bound_only(mdriver, short, other):
    usual, tight = error_over_bound(mdriver, None), error_over_bound(mdriver, {short: 20, other: 300})
    assert tight[short] > 1.5 * usual[short] and tight[other] == usual[other]
    assert error_over_bound(mdriver, {short: 20}) == tight, "an output that is left out has the whole sum"


def test_an_unknown_name_is_refused(mdriver):
    mdriver.write("own.py", SOLVER.format(chain={"dx": 20, "db": 20}))
    mdriver(LINE).assert_refused(2, "the chain names 'db'", "dx, dw")
