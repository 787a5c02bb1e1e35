"""--solver FILE.py: what the solver gets, and mistakes in its Python."""

import re
import shutil

import pytest

from tests.providers.example import KERNEL, LINE, SOLVER
from tests.support import EXAMPLE, SMALL
from tests.support.tiers import thorough

FIRST_STATEMENT = "    float sum = 0;"


@pytest.mark.gpu
@pytest.mark.parametrize("wave", [thorough(32), 64])
def test_the_example_gets_the_same_data_and_every_service(mdriver, wave):
    driver = mdriver.env(MDRIVER_CPU_WAVE=wave)
    lines = [f"{base} -n 9 -c 5 -H 13 -W 11 -m 1 -s 1" for base in ("bnorm", "bnormfp16", "bnormbfp16")]
    for own, usual in zip(driver.dumps(lines, f"--solver {EXAMPLE}"), driver.dumps(lines), strict=True):
        assert (own["x"] == usual["x"]).all() and own.keys() == usual.keys()
    record = driver.record(f"{SMALL} --solver {EXAMPLE} -J 1 -~ 2 -& 3 --floor")
    assert (record["solver"], record["kernels"], record["status"]) == ("block_per_channel", "my_solver.py", "passed")
    assert record["floor_ms"] and "fastest of 3 variants" in record["notes"][0]
    again = driver.record(f"{SMALL} --solver {EXAMPLE}")
    assert again["tuned"] and again["variant"] == record["variant"]


@pytest.mark.thorough
def test_the_examples_own_tests_pass(mdriver, edit):
    plain = mdriver.fresh.env(PYTEST_ADDOPTS=None, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
    result = plain.python("import sys, pytest; sys.exit(pytest.main())", "-q", "mine")
    assert result.code == 0 and result.lines[-1].startswith("3 passed"), result.out


def test_beside_the_peer(with_torch):
    assert with_torch.record(f"{SMALL} --solver {EXAMPLE} --peer")["peer_ms"] > 0


def test_a_solver_that_does_not_apply_exits_3(mdriver, edit):
    mdriver(f"{LINE} -b 1").assert_refused(3, "solver block_per_channel does not apply: it only trains")
    edit(SOLVER, 'op = "bnorm"', 'op = "conv"')
    mdriver(LINE).assert_refused(3, "it is for conv, not bnorm")


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("old", "new", "where"),
    [
        ("saved_mean && threadIdx.x == 0", "channel && threadIdx.x == 0", "saved mean"),
        (FIRST_STATEMENT, f"y[-1] = 0;{FIRST_STATEMENT}", "y: buffer underrun"),
        (FIRST_STATEMENT, f"const_cast<float*>(bias)[0] = 7;{FIRST_STATEMENT}", "bias: this input was changed"),
    ],
)
def test_poison_guards_and_checksums_watch_it(mdriver, edit, old, new, where):
    edit(KERNEL, old, new)
    result = mdriver(LINE)
    assert result.code == 1 and f"FAILED on {where}" in result.out and "--solver mine/my_solver.py" in result.lines[-1]


def test_a_long_chain_buys_no_looser_bound(mdriver, edit):
    edit(SOLVER, "+ 40,", "+ 10**12,")
    assert mdriver.record(LINE)["chain"] == 4 * 6 * 6


def test_two_solvers_keep_their_own_neighbours(mdriver, edit, tmp_path):
    edit(SOLVER, "import math", "import math, parts.tuned")
    edit(SOLVER, "c_float(problem.epsilon)", "c_float(parts.tuned.EPS)")
    shutil.copytree(tmp_path / "mine", tmp_path / "other")
    mdriver.write("mine/parts/tuned.py", "EPS = 1e-3"), mdriver.write("other/parts/tuned.py", "EPS = 1e-1")
    records = mdriver.batch([LINE, LINE.replace("mine", "other"), f"{LINE} --seed 2"]).records
    assert [record["status"] for record in records] == ["passed", "failed", "passed"]
    assert not list(tmp_path.glob("*/parts/__pycache__")), "bytecode can outlive an edit"


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("*(volatile int*)8 = 0;", "(stray|ILLEGAL_ADDRESS|Memory access fault)"),
        ("while (*(const volatile float*)scale == *(const volatile float*)scale) {}", "timed out after 1 s"),
    ],
    ids=["crash", "hang"],
)
def test_a_kernel_that_crashes_or_hangs_exits_4_and_a_batch_goes_on(mdriver, edit, statement, cause):
    edit(KERNEL, FIRST_STATEMENT, statement + FIRST_STATEMENT)
    crashed, passed = (result := mdriver.with_worker.batch([f"{LINE} --timeout 1", SMALL])).records
    assert result.code == 4 and re.match(f"kernel normalise[:,] .*{cause}", crashed["message"]), crashed["message"]
    assert (crashed["status"], passed["status"]) == ("crashed", "passed") and not mdriver.processes()


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("old", "new", "code", "cause"),
    [
        (", c_float(problem.epsilon)]", "]", 4, "kernel normalise: it takes 9 arguments, and the launch gives 8"),
        ("c_int(plane)", '"x"', 4, "argument 8 should be 4 bytes at offset 52, and the launch gives 8 bytes"),
        ('"bias", "y"', '"bais", "y"', 2, "no buffer 'bais', only x, scale, bias, saved_mean, saved_inv, y; did you"),
        ("threads=threads,", "threads=2048,", 4, "a block of 2048 threads exceeds its limit"),
        ("blocks=channels", "blocks=1 << 24", 4, "16777216 blocks along x exceed the limit of 16777215"),
        ("arguments=arguments)", "arguments=arguments, shared=1 << 20)", 4, "shared memory (LDS) exceed the device's"),
    ],
)
def test_a_launch_that_does_not_fit_its_kernel_is_refused(mdriver, edit, old, new, code, cause):
    edit(SOLVER, old, new)
    mdriver(LINE).assert_refused(code, cause)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("import math", "import maths", "{}: ModuleNotFoundError"),
        ("math.prod(space)", "math.prod(space", "{}: SyntaxError"),
        ("math.prod(space)", "problem.plane", "{}: AttributeError"),
        ("math.prod(space)", "exit(0)", "{}: SystemExit"),
        ("blocks=channels", "blocks=channels / 1", "{}: ValueError: blocks must be a whole number from 1 on, not 5.0"),
        ("c_int(batch)", "batch", "the argument 4 has no C type"),
        ("c_int(batch)", "c_int", "TypeError: the argument c_int is a type"),
        ('"THREADS": threads', '"THREADS": "1\\0"', "{}: ValueError: the constant THREADS must be one line"),
        ("c_int(batch)", "lambda buffers: buffers['z']", "{}: KeyError"),
        ('"my_kernel.hip"', '"other.hip"', "mine/other.hip of kernel normalise is missing"),
        ("        return None", "        return True", "refusal must return a reason or None, not True"),
        ("        return Plan(", "        Plan(", "a plan must be an mdriver.Plan"),
        ('    op = "bnorm"\n', "", 'must name its op, as in op = "bnorm"'),
        ("(Solver):", "():", "one subclass of mdriver.Solver, and has none"),
        ("def plan(", "def plann(", "must define plan(problem, device)"),
    ],
)
def test_a_mistake_in_the_python_names_its_line(mdriver, edit, old, new, cause):
    line = edit(SOLVER, old, new)
    mdriver(f"{LINE} -c 5").assert_refused(2, "--solver: ", cause.format(f"mine/my_solver.py:{line}"))


def test_the_file_is_an_input(mdriver, edit, tmp_path):
    mdriver(f"{SMALL} --solver absent.py").assert_refused(2, "cannot read absent.py")
    mdriver(f"{LINE} --json mine/my_solver.py --force").assert_refused(2, "is an input")
    assert (tmp_path / "mine" / SOLVER).read_text() == EXAMPLE.read_text()


def test_it_may_print_import_its_neighbours_and_even_die(mdriver, edit):
    mdriver.write("mine/helper.py", "print('hello')")
    edit(SOLVER, "import math", "import math, helper")
    result = mdriver.with_worker(f"{LINE} --json -")
    assert (result.records[0]["status"], result.err) == ("passed", "hello\n")
    mdriver.write("mine/helper.py", "import ctypes; ctypes.string_at(8)")
    assert "died of SIGSEGV" in mdriver.with_worker.record(LINE, code=4)["message"]


TWO_LAUNCHES = """
import ctypes
import numpy as np
from mdriver import Kernel, Launch, Plan, Solver

class Sizes(ctypes.Structure):
    _fields_ = [("table", ctypes.c_void_p), ("channels", ctypes.c_int)]

class TwoSteps(Solver):
    op = "bnorm"

    def plan(self, problem, device):
        n, c, h, w = problem.shape
        sizes = lambda buffers: Sizes(buffers["workspace"], c)
        gains = Launch(Kernel("two.hip", "gains"), 1, c, [sizes, "scale", "est_var", np.float32(problem.epsilon)])
        apply = Launch(Kernel("two.hip", "apply"), (c, n), (w, h), [sizes, "x", "est_mean", "bias", "y"], 4 * h * w)
        return Plan([gains, apply], workspace=4 * c)
"""
TWO_KERNELS = """
#include <hip/hip_runtime.h>
struct Sizes { float* table; int channels; };

extern "C" __global__ void gains(Sizes sizes, const float* scale, const float* variance, float eps) {
    sizes.table[threadIdx.x] = scale[threadIdx.x] / sqrtf(variance[threadIdx.x] + eps);
}

extern "C" __global__ void apply(Sizes sizes, const float* x, const float* mean, const float* bias, float* y) {
    extern __shared__ float plane[];
    const int c = blockIdx.x, size = blockDim.x * blockDim.y, own = threadIdx.y * blockDim.x + threadIdx.x;
    const size_t start = (blockIdx.y * sizes.channels + c) * size;
    plane[size - 1 - own] = x[start + size - 1 - own];
    __syncthreads();
    y[start + own] = fmaf(plane[own] - mean[c], sizes.table[c], bias[c]);
}
"""


@pytest.mark.gpu
def test_several_launches_a_workspace_and_two_dimensions(mdriver):
    mdriver.write("two.py", TWO_LAUNCHES), mdriver.write("two.hip", TWO_KERNELS)
    record = mdriver.record("bnorm -n 5 -c 7 -H 9 -W 11 -m 1 -F 2 -r 1 --solver two.py")
    assert (record["status"], record["solver"]) == ("passed", "two")


@pytest.mark.parametrize("kernel", ["gains", "apply"])
def test_on_hip_a_crash_names_the_one_launch(hip, kernel):
    hip.write("two.py", TWO_LAUNCHES), hip.write("two.hip", TWO_KERNELS)
    record = hip.env(STANDIN_FAIL=f"{kernel}:abort").record(f"{SMALL} -F 2 -r 1 --solver two.py", code=4)
    assert record["message"].startswith(f"kernel {kernel}: ")
