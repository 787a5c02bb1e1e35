"""A plan that is a call gets the same buffers, checks and timing as launches."""

import pytest

SOLVER = """
import ctypes
import numpy as np
from mdriver import Call, Plan, Solver

class OnTheHost(Solver):
    op = "activ"

    def plan(self, problem, device):
        def bind(buffers, stream):
            one_too_long = ctypes.c_float * (problem.count + 1)
            x, y = (np.ctypeslib.as_array(one_too_long.from_address(buffers[name])) for name in "xy")

            def run():
                y[:-1] = np.maximum(x[:-1], 0)
                {statement}

            return Call(run, implementation=lambda: "NumPy")

        return Plan(call=bind)
"""
LINE = "activ -n 2 -c 3 -H 4 -W 5 -m 3 -F 1 -i 3 --solver own.py"


def write_solver(mdriver, statement=""):
    """Returns the statement's line number."""
    mdriver.write("own.py", SOLVER.format(statement=statement))
    return SOLVER[: SOLVER.index("{statement}")].count("\n")


@pytest.mark.parametrize("flags", ["", "-J 1"])
def test_a_right_one_passes_and_is_timed(mdriver, flags):
    write_solver(mdriver)
    record = mdriver.with_worker.record(f"{LINE} {flags}")
    assert (record["status"], record["kernels"], record["implementation"]) == ("passed", "own.py", "NumPy")
    assert len(record["samples_ms"]) == 3 and min(record["samples_ms"]) > 0


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("y[7] += 0.5", "y: 1 of 120 elements exceed their bound"),
        ("y[-1] = 0", "y: buffer overrun"),
        ("x[3] = 77", "x: this input was changed"),
    ],
)
def test_a_wrong_one_fails(mdriver, statement, cause):
    write_solver(mdriver, statement)
    record = mdriver.record(LINE, code=1)
    assert record["status"] == "failed" and cause in record["message"]


def test_its_exception_is_shown_at_its_own_line(mdriver):
    line = write_solver(mdriver, "1 / 0")
    mdriver.with_worker(LINE).assert_refused(2, f"own.py:{line}: ZeroDivisionError")


def test_it_must_return_a_call(mdriver):
    mdriver.write("own.py", SOLVER.format(statement="").replace("return Call(run,", "return dict(run=run,"))
    mdriver(LINE).assert_refused(2, "must return an mdriver.Call")
