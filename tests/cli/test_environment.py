"""An environment that was made for MIOpen."""

import pytest

from tests.support import SMALL, injections
from tests.support.cases import OPS

CONV = "conv -n 2 -c 4 -H 9 -W 8 -k 4 -g 4 -F 1 -i 1"


def test_it_does_not_stop_us_or_leave_us_a_slow_solver(mdriver):
    variables = {f"DEBUG_CONV_{name}": 0 for name in ("DIRECT", "IMPLICIT_GEMM", "WINOGRAD")}
    variables |= {"FIND_ENFORCE": 0, "FIND_MODE": 9, "PERFORMANCE_LOGS": "on", "DRIVER_SUBNORM_PERCENTAGE": 101}
    variables |= {"DEBUG_FIND_ONLY_SOLVER": "ConvNew3x3;107", "DEBUG_DRIVER_PRNG_SEED": "x"}
    theirs = mdriver.env(**{f"MIOPEN_{name}": value for name, value in variables.items()})
    record, usual = theirs.record(CONV), mdriver.record(CONV)
    assert (record["status"], record["solutions"], record["seed"]) == ("passed", usual["solutions"], usual["seed"])
    assert [name for name in variables if f"MIOPEN_{name}" not in " ".join(record["notes"])] == []
    assert "MIOPEN_FIND_MODE has no effect, as bnorm has no Find" in theirs(SMALL).assert_passed().out


@pytest.mark.parametrize(
    ("name", "value"),
    [("FIND_MODE", "quick"), ("DRIVER_PAD_BUFFERS_2M", "maybe"), ("DEBUG_FIND_ONLY_SOLVER", "implicit_gem")],
)
def test_what_miopen_would_refuse_too_is_named(mdriver, name, value):
    mdriver.env(**{f"MIOPEN_{name}": value})(CONV).assert_refused(2, f"MIOPEN_{name}", value)


def test_every_op_takes_its_policy_from_the_environment(mdriver):
    """Forgetting shows that at no cost."""
    lines = [next(iter(op.base_args)) for op in OPS]
    records = mdriver.env(MIOPEN_FIND_ENFORCE="db_clean").injecting(injections.stop_after_planning).batch(lines).records
    assert {record["op"] for record in records if "Tuning: removed 0" in str(record["notes"])} == {
        op.name for op in OPS
    }


def test_a_setting_holds_beyond_conv(mdriver):
    assert mdriver.env(MIOPEN_FIND_ENFORCE=4).record(f"{SMALL} -F 2 -r 1")["tuned"]
    assert mdriver.env(MIOPEN_DEBUG_FIND_ONLY_SOLVER="solo").record(SMALL)["solver"] == "solo"


def test_the_command_that_reproduces_a_failure_has_the_variables_that_caused_it(mdriver):
    mdriver.write(
        "k.hip",
        """
        #include <hip/hip_runtime.h>
        extern "C" __global__ void fill(float* a) { a[threadIdx.x / 64 * 64 + threadIdx.x % warpSize] = 1; }
        """,
    )
    mdriver.write(
        "own.py",
        """
        from mdriver import Kernel, Launch, Plan, Solver

        class Own(Solver):
            op = "tensorop"

            def plan(self, problem, device):
                return Plan([Launch(Kernel("k.hip", "fill"), 1, 64, ["a"])])
        """,
    )
    line = "tensorop -n 1 -c 1 -H 1 -W 64 --solver own.py --cold -i 3"
    assert mdriver.record(line)["status"] == "passed"
    reproduce = mdriver.env(MDRIVER_CPU_WAVE=32).record(line, code=1)["reproduce"]
    assert mdriver.again(reproduce).code == 1 and " -i 3 " in reproduce and "--cold" in reproduce
