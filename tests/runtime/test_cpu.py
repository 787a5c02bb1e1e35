"""The cpu back end: kernels that crash or do not compile, and older processors."""

import os
import re

import numpy as np
import pytest

from tests.ops.bnorm.cases import TYPES
from tests.ops.bnorm.faults import FORWARD, SHAPE, TRAIN, at_the_end
from tests.support import SMALL, injections


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("barrier()", "is at the barrier on line"),
        ("*(volatile int*)8 = 0", "stray or misaligned access (address 0x8)"),
        ("__shared__ int few[2]; volatile int i = 2; few[i] = 0", "trapped"),
    ],
)
def test_a_crashing_kernel_is_reported_and_a_batch_carries_on(mdriver, statement, cause):
    faulty = mdriver.with_worker.planted(at_the_end(statement))
    assert "RunForwardGPU() FAILED" in faulty(f"bnorm {TRAIN}").assert_refused(4, "kernel bnorm_forward", cause).out
    result = faulty.batch([f"bnorm {TRAIN}", f"bnorm {SHAPE} -b 1"])
    assert result.code == 4 and [record["status"] for record in result.records] == ["crashed", "passed"]


def test_a_compile_error_shows_the_compilers_message(mdriver):
    result = mdriver.planted((FORWARD, "rsqrt(variance", "rsqrt(varianse"))(f"bnorm {TRAIN}")
    assert result.code == 4 and re.search(r"forward\.hip:\d+:\d+: error: .*varianse", result.err)


@pytest.mark.thorough
def test_processors_without_avx2_convert_alike(mdriver):
    old = mdriver.injecting(injections.hide_cpu_features)
    assert old.record(SMALL)["arch"] == "x86-64-wave64"
    lines = [f"{base} -n 16 -c 6 -m 1 {act}" for base in TYPES[1:3] for act in ("-f 2 -y 1e-4", "-f 6 -x 3 -z 9")]
    for plain, usual in zip(old.dumps(lines), mdriver.dumps(lines), strict=True):
        for name in ("x", "y"):
            np.testing.assert_array_equal(plain[name], usual[name])


def test_threads_follow_the_option_and_the_affinity(mdriver):
    assert mdriver.record(f"{SMALL} --threads 3")["compute_units"] == 3
    one_core = mdriver.injecting(os.sched_setaffinity, 0, [min(os.sched_getaffinity(0))])
    assert one_core.record(SMALL)["compute_units"] == 1
