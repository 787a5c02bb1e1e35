"""A plan that is a call gets the same buffers, checks and timing as launches."""

import pytest

SOLVER = """
import ctypes, os, time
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

        return Plan(call=bind, workspace=16)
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


def test_it_cannot_keep_its_results_outside_the_buffers(mdriver):
    mdriver.write("own.py", SOLVER.format(statement="").replace("Call(run,", "Call(lambda: None, collect=run,"))
    mdriver(LINE).assert_refused(2, "run must write its results to the buffers")


def test_one_that_hangs_is_timed_out(mdriver):
    write_solver(mdriver, "time.sleep(600)")
    mdriver.with_worker(f"{LINE} --timeout 1").assert_refused(4, "timed out after 1 s", "own.py")


def test_a_crash_in_the_last_call_keeps_the_checks_of_the_one_before(mdriver, tmp_path):
    count = "open('calls', 'a').write('.')"
    write_solver(mdriver, count)
    passed = mdriver.record(LINE)
    calls = len((tmp_path / "calls").read_text())
    write_solver(mdriver, f"{count}; os.path.getsize('calls') == {2 * calls} and os.abort()")
    crashed = mdriver.with_worker.record(LINE, code=4)
    assert crashed["status"] == "crashed" and crashed["checks"] == passed["checks"] != []


SET_UP = """
import ctypes
from mdriver import Call, Plan, Solver

class InTwoSteps(Solver):
    op = "activ"

    def plan(self, problem, device):
        size = 4 * problem.count

        def bind(buffers, stream):
            def run():
                ctypes.memmove(buffers["y"], buffers["workspace"], size)
                ctypes.memset(buffers["workspace"], 0, size * {spoils})

            def set_up():
                ctypes.memmove(buffers["workspace"], buffers["x"], size)

            return Call(run, set_up=set_up, consumes_set_up={declared})

        return Plan(call=bind, workspace=size)
"""


@pytest.mark.parametrize(("spoils", "declared", "code"), [(False, False, 0), (True, True, 0), (True, False, 1)])
def test_its_set_up_follows_the_inputs_and_comes_before_each_run_that_needs_it(mdriver, spoils, declared, code):
    mdriver.write("own.py", SET_UP.format(spoils=spoils, declared=declared))
    assert mdriver(f"{LINE} -m 0").code == code
