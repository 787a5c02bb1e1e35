"""pool: its results against PyTorch in float64, and planted faults."""

import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import config_lines, in_every_type

from mdriver.commands.lib.request import read_request

pytestmark = pytest.mark.gpu
QUICKLY = "-- -i 1"
POOLED, PATCH, TEAM, STAGE = (f"kernels/pool/{name}" for name in ("pooled.h", "patch.h", "team.hip", "stage.h"))
MAXIMA = "pool{} --input 2x3x11x12 -p 1 -q 1 -v 2 -u 2"
TOLERANCES = {"fp32": 1e-6, "fp16": 1e-3, "bf16": 8e-3}


def by_pytorch(torch, problem, x):
    """y, and for max the mask. The padding is explicit, since PyTorch's own is limited to half a window."""
    functional, axes = torch.nn.functional, problem.axes
    ends = [max(0, (axis.windows - 1) * axis.stride + axis.size - axis.pad - axis.cells) for axis in axes]
    margins = [margin for axis, end in zip(axes[::-1], ends[::-1], strict=True) for margin in (axis.pad, end)]
    window = [axis.size for axis in axes], [axis.stride for axis in axes]

    def mean(values):
        return getattr(functional, f"avg_pool{len(axes)}d")(functional.pad(values, margins), *window)

    real = mean(torch.ones_like(x))
    if problem.mode != "max":
        return mean(x) / (real.clamp(min=1e-30) if problem.mode == "avg" else 1), None
    padded = functional.pad(x, margins, value=-math.inf)
    y, offsets = getattr(functional, f"max_pool{len(axes)}d")(padded, *window, return_indices=True)
    cells = zip(axes, np.unravel_index(offsets.numpy(), padded.shape[2:]), np.indices(y.shape[2:]), strict=True)
    if problem.positions.in_plane:
        mask = np.ravel_multi_index([cell - axis.pad for axis, cell, _ in cells], x.shape[2:], "clip")
    else:
        mask = np.ravel_multi_index([cell - number * axis.stride for axis, cell, number in cells], window[0])
    return torch.where(real > 0, y, 0), np.where(real > 0, mask, 0)


def assert_as_pytorch(mdriver, torch, lines):
    mdriver.assert_every_pass(lines, f"--dump dumps --force {QUICKLY}")
    passes = [sorted(mdriver.folder.glob(f"dumps/*/{name}.npz")) for name in ("fwd", "bwd")]
    for line, *paths in zip(lines, *passes, strict=True):
        problem, (forward, backward) = read_request(line.split()).problems[0], map(np.load, paths)
        x = torch.tensor(forward["x"], dtype=torch.float64, requires_grad=True)
        y, mask = by_pytorch(torch, problem, x)
        y.backward(torch.tensor(backward["dy"], dtype=torch.float64))
        for ours, theirs in ((forward["y"], y.detach().numpy()), (backward["dx"], x.grad.numpy())):
            allowed = TOLERANCES[problem.dtype.name] * np.abs(theirs).max()
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=allowed, err_msg=line)
        if mask is not None:
            assert np.array_equal(forward["mask"], mask) and np.array_equal(backward["mask"], mask), line
        for path in paths:
            path.unlink()


def test_each_solver_against_pytorch(mdriver, torch):
    lines = [
        MAXIMA.format("fp16"),
        "poolbfp16 --input 2x8x5x6x7,NDHWC -Z 2 -y 3 -x 4 -u 2 -z same -m avg",
        "pool --input 2x3x19x21,1500x480x24x1 -y 9 -x 10 -v 9 -u 10 -p 2 -M 1",
    ]
    assert_as_pytorch(mdriver, torch, lines)


@st.composite
def commands(draw):
    rank = draw(st.sampled_from([2, 2, 3]))
    space = draw(st.lists(st.integers(1, 40 // rank**2 + 3), min_size=rank, max_size=rank))
    shape = [draw(st.integers(1, 3)), draw(st.sampled_from([1, 3, 4, 8])), *space]
    layout = draw(st.sampled_from(["NC{}", "N{}C"])).format("DHW"[-rank:])
    words = [f"pool{draw(st.sampled_from(['', 'fp16', 'bfp16']))} --input {'x'.join(map(str, shape))},{layout}"]
    for letters, least, most in (("Zyx", 1, 7), ("svu", 1, 4), ("opq", 0, 3)):
        words += [f"-{letter} {draw(st.integers(least, most))}" for letter in letters[-rank:]]
    choices = {"m": ["max", "avg", "avg_in"], "z": ["default", "default", "same", "valid"], "M": [0, 1]}
    return " ".join([*words, *(f"-{letter} {draw(st.sampled_from(among))}" for letter, among in choices.items())])


def any_problems(count):
    def test(mdriver, torch, lines):
        assert_as_pytorch(mdriver, torch, lines)

    def problem_of(line):
        return read_request(line.split()).problems

    return settings(max_examples=2)(
        given(lines=st.lists(commands(), min_size=count, max_size=count, unique_by=problem_of))(test)
    )


test_any_problem = pytest.mark.thorough(any_problems(3))
test_many_problems = pytest.mark.gpu_only(any_problems(12))


@pytest.mark.gpu_only
def test_the_wider_list(mdriver):
    mdriver.assert_every_pass(config_lines("pool.txt"), QUICKLY)


@pytest.mark.thorough
def test_pytorch_passes(mdriver, torch):
    lines = config_lines("pool.txt")
    if mdriver.environment["MDRIVER_BACKEND"] != "cpu":  # PyTorch's own fault, which docs/ops/pool.md describes
        lines = [f"{line} -F 1" if re.search(r",NHWC .*-p .*-m avg", line) else line for line in lines]
    mdriver.assert_every_pass(lines, f"--solver torch {QUICKLY}")


@pytest.mark.thorough
def test_tiles_that_cut_planes_and_rows_and_a_window_that_blocks_share(mdriver):
    lines = [
        "pool --input 1x2x9x71x70 -o 1 -p 1 -q 1 -s 2 -v 2 -u 2",
        "poolfp16 --input 1x2x1x40001 -y 1 -x 4 -u 3 -m avg -F 2",
        "poolbfp16 --input 1x8x200x201,NHWC -y 200 -x 201 -F 1 --store_mask 1 -I miopenIndexUint64",
    ]
    records = mdriver.assert_every_pass(lines, f"{QUICKLY} --gpubuffer_check 2")
    assert [record["solver"] for record in records] == ["staged", "staged", "staged", "team"]
    assert records[-1]["variant"]["parts"] > 1


@pytest.mark.gpu_only
def test_over_two_to_the_31_elements(mdriver):
    record = mdriver.record("poolfp16 --input 33x1024x256x256 -y 2 -x 2 -v 8 -u 8 -m avg -F 1 -i 1 --threads 4")
    assert record["status"] == "passed" and record["bytes"] > 2**32


def test_the_last_of_equal_maxima_fails_in_every_type(mdriver):
    lines = in_every_type(f"{MAXIMA} -F 1 --store_mask 1")
    records = mdriver.assert_caught([(POOLED, "later.value > value", "later.value >= value")], lines)
    assert [[check["passed"] for check in record["checks"]] for record in records] == [[True, False]] * 3


@pytest.mark.thorough
def test_faults_in_padding_and_gradients_fail_in_every_type(mdriver):
    edits = [
        (POOLED, "bit_cast<float>(0xFF800000u)", "0.0f"),
        (POOLED, "MODE == AVERAGE && a.meets_padding()", "false"),
        (PATCH, "dx.of[i].value +=", "dx.of[i].value ="),
    ]
    mdriver.assert_caught(edits, in_every_type(f"{MAXIMA} -F 1", f"{MAXIMA} -F 2", f"{MAXIMA} -m avg -F 2"))


@pytest.mark.thorough
def test_one_lost_load_and_a_write_in_a_gap_fail(mdriver):
    edits = [
        (TEAM, "number < LOADS", "number < LOADS && number != 1000"),
        (PATCH, ".store_global(target.at(t));", ".store_global(target.at(t)), target.at(t)[t.volume() ? 0 : 1] = {};"),
    ]
    lines = ["poolfp16 --input 1x3x255x255 -y 255 -x 255 -m avg -F 1", "pool --input 1x1x4x4,99x99x8x2 -m avg -F 2"]
    lost, gap = mdriver.assert_caught(edits, lines)
    assert "of 3 elements exceed" in lost["message"] and "in the gaps between its strides" in gap["message"]
