"""The stand-in runtime serves the real MIOpen and its driver, and still mdriver's own kernels."""

import pytest

from tests.runtime import hip_mistakes
from tests.support import SMALL

pytestmark = pytest.mark.miopen
TRAINING = f"{SMALL} -F 1 -s 1 -i 1"
ITS_KERNEL = "MIOpenBatchNormFwdTrainSpatial"


def test_our_kernels_pass_behind_a_hold_and_in_a_graph(miopen):
    plain, graph = miopen.assert_all_pass([SMALL, f"{SMALL} -J 1"])
    assert (plain["backend"], plain["kernels"]) == ("hip", "mdriver")
    assert plain["timing"]["hold"] == "held" and graph["timing"]["graph"]
    assert miopen.hip_calls()[-1] == ("finish", 0)


def test_a_new_interpreter_and_its_worker_find_the_library(miopen):
    assert miopen.fresh.record(f"{TRAINING} --solver miopen")["kernels"] == "MIOpen"
    assert ITS_KERNEL in dict(miopen.hip_calls())


def test_the_runtime_is_still_strict(miopen):
    assert "stand-in: leaked: buffer" in miopen.injecting(hip_mistakes.no_free)(f"{SMALL} --in-process").err


def test_the_original_driver_verifies_its_own_kernel(original_driver):
    ended = original_driver(TRAINING, MIOPEN_ENABLE_LOGGING_CMD=1)
    assert "Forward Batch Norm Verifies on CPU and GPU." in ended.stdout
    assert "Command [" in ended.stderr and "stand-in" not in ended.stderr


def test_a_kernel_of_the_library_can_be_made_to_fault(original_driver):
    ended = original_driver(TRAINING, STANDIN_FAIL=f"{ITS_KERNEL}:abort")
    assert ended.returncode and "Memory access fault by GPU" in ended.stderr
