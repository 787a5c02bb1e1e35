"""activ, tensorop and dropout."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import config_lines

from mdriver.commands.lib.request import read_request

OPS = ("activ", "tensorop", "dropout")
SHAPE = "-n 3 -c 5 -H 17 -W 19"
MS, NUMBER = r"\d+\.\d{6}", r"[\d.e+-]+"
ACTIV, TENSOROP, DROPOUT = (f"kernels/elementwise/{op}.hip" for op in OPS)
ACTIVATIONS = "kernels/include/activation.h"


def typed(op, suffix):
    return [line.replace(op, op + suffix, 1) for line in config_lines(f"{op}.txt")]


def passes_of(mdriver, lines):
    """Each pass's problem and tensors."""
    singles = [problem for line in lines for problem in read_request(line.split()).problems]
    return zip(singles, mdriver.dumps([problem.command for problem in singles], "-- -i 1"), strict=True)


def assert_close(stored, exact):
    np.testing.assert_allclose(stored, exact.detach().numpy(), rtol=1e-5, atol=1e-6)


@pytest.mark.gpu
def test_activ_is_pytorchs_in_float64(mdriver, torch):
    functional = torch.nn.functional
    formulas = {
        "-m 0": lambda x: x * 1,
        "-m 1": torch.sigmoid,
        "-m 2 -A 0.75 -B -1.5": lambda x: -1.5 * torch.tanh(0.75 * x),
        "-m 3": torch.relu,
        "-m 4": functional.softplus,
        "-m 5": lambda x: torch.where(x > 0, x, -x),
        "-m 6 -A 0.5 -B -1.5 -G 2.5": lambda x: torch.relu(0.5 - 1.5 * x) ** 2.5,
        "-m 7 -A 6": functional.relu6,
        "-m 8 -A 0.25": lambda x: functional.leaky_relu(x, 0.25),
        "-m 9 -A 1.5": lambda x: functional.elu(x, 1.5),
        "-m 10 -A -1 -B 2": lambda x: torch.where(x > -1, x.clamp(max=2), -1),
    }
    for problem, t in passes_of(mdriver, [f"activ {SHAPE} {flags}" for flags in formulas]):
        flags = re.search(r"-m .*(?= -F)", problem.command)[0]
        x = torch.tensor(t["x"], dtype=torch.float64, requires_grad=True)
        y = formulas[flags](x)
        assert_close(t["y"], y)
        if problem.backward:
            assert_close(t["dx"], torch.autograd.grad(y, x, torch.tensor(t["dy"]).double())[0])
        if flags == "-m 7 -A 6":
            assert all(np.any(where) for where in (t["x"] < 0, t["x"] == 0, t["x"] == 6, t["x"] > 6))


@pytest.mark.gpu
def test_tensorop_is_pytorchs_in_float64_however_many_calls_are_timed(mdriver, torch):
    lines = config_lines("tensorop.txt")
    for line, dump in zip(lines, mdriver.dumps(lines, "-- -i 3"), strict=True):
        (p,), t = read_request(line.split()).problems, {name: torch.tensor(v).double() for name, v in dump.items()}
        if p.operation.unary:
            assert_close(dump["a"], p.value * t.get("old_a", torch.ones(p.shape)))
        else:
            function = (torch.add, torch.mul, torch.minimum, torch.maximum)[p.operation - 2]
            assert_close(dump["c"], function(p.alpha1 * t["a"], p.alpha2 * t["b"]) + p.beta * t.get("old_c", 0))


@pytest.mark.gpu
def test_dropout_is_pytorchs_in_float64_and_both_passes_have_one_mask(mdriver, torch):
    masks = {}
    for problem, t in passes_of(mdriver, config_lines("dropout.txt")):
        p, source = problem.probability, torch.tensor(t[problem.source]).double()
        exact = torch.ops.aten.native_dropout_backward(source, torch.tensor(t["mask"] == 1), p < 1 and 1 / (1 - p))
        assert_close(t[problem.result], exact)
        assert np.array_equal(masks.setdefault(problem.command[:-1], t["mask"]), t["mask"])
        assert problem.count == 1 or t["mask"].mean() == pytest.approx(1 - p, abs=0.03 * (0 < p < 1))


def test_the_masks_generator_is_philox(mdriver):
    """Random123's known answer for a zero counter and key is 6627e8d5 e169c58d bc57ac4c 9b00dbd8."""
    words = np.array([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]) / 2**32
    probabilities = [word + step for word in words for step in (-1e-6, 1e-6)]
    dumps = mdriver.dumps([f"dropout -F 1 -p {p:.8f}" for p in probabilities])
    assert [dump["mask"].tolist() for dump in dumps] == [(words > p).tolist() for p in probabilities]


@pytest.mark.gpu
@pytest.mark.thorough
@pytest.mark.parametrize("solver", ["stream", "torch"])
def test_the_lists_pass_in_16_bits_and_through_pytorch(mdriver, torch, solver):
    suffixes = ("fp16",) if solver == "stream" else ("", "fp16", "bfp16")
    lines = [line for op in OPS for suffix in suffixes for line in typed(op, suffix)]
    mdriver.assert_every_pass(lines, f"--solver {solver} -- -i 1")


@pytest.mark.gpu
@pytest.mark.gpu_only
def test_every_type_and_variant_and_more_than_2_to_the_31_elements(mdriver):
    lines = [line for op in OPS for suffix in ("", "bfp16") for line in typed(op, suffix)]
    lines += [f"{line} -& 4" for line in (f"activfp16 {SHAPE}", f"tensorop {SHAPE} -o 2", "dropoutfp16 -d 99991")]
    mdriver.assert_every_pass([*lines, "dropoutfp16 -d 2147483777 -F 1"], "-- -i 1")


_FACTORS = st.floats(-4, 4, width=32, allow_subnormal=False).map(lambda value: round(value, 3))
_LINES = st.one_of(
    st.builds(
        "activ -n 1 -c 1 -H 1 -W {} -m {} -A {} -B {} -G {}".format,
        st.integers(1, 5000),
        st.integers(0, 10),
        *[_FACTORS] * 3,
    ),
    st.builds("tensorop -n 1 -c 1 -H 1 -W {} -o 2 -A {} -B {} -G {}".format, st.integers(1, 5000), *[_FACTORS] * 3),
    st.builds("dropout -d {} -p {} -l {}".format, st.integers(1, 5000), st.floats(0, 1), st.integers(-1, 2**32 - 1)),
)


@pytest.mark.gpu
@settings(max_examples=2)
@given(lines=st.lists(_LINES, min_size=40, max_size=40))
def test_any_length_and_parameters(mdriver, lines):
    result = mdriver.batch(lines, "-- -i 1 -~ 2")
    assert result.code == 0 and {record["status"] for record in result.records} == {"passed"}


@pytest.mark.gpu
@pytest.mark.parametrize("suffix", ["bfp16", *(pytest.param(s, marks=pytest.mark.thorough) for s in ("", "fp16"))])
def test_planted_faults_fail(mdriver, suffix):
    edits = [
        (ACTIVATIONS, "fma(LN_2, log2(1 + decay(v)), at_least(0, v))", "log(1 + exp(v))"),  # overflows
        (ACTIVATIONS, "case RELU: return v > 0;", "case RELU: return v >= 0;"),
        (TENSOROP, "math::fma(beta, cs[i], result(i))", "result(i)"),
        (DROPOUT, "keep[i] ? values[i] * scale", "keep[i] ? values[i]"),
        ("kernels/elementwise/philox.h", "u32(key >> 32)", "0"),
    ]
    lines = [f"activ{{}} {SHAPE} -m 4 -F 1", f"activ{{}} {SHAPE} -F 2", f"tensorop{{}} {SHAPE} -o 2 -G 0.1"]
    lines += ["dropout{} -d 5000 -p 0.1 -F 2", "dropout{} -d 5000 -m 1 -F 1"]
    mdriver.assert_caught(edits, [line.format(suffix) for line in lines])


def test_the_lines_of_a_failure(mdriver):
    broken = mdriver.patched(("kernels/elementwise/share.h", "if (index < count)", "if (index + 1 < count)"))
    values = rf"c_v = {NUMBER} vs g_val = -?nan tolerance = {NUMBER}"
    for line, patterns in {
        f"activ {SHAPE}": [
            rf"Difference in neuron layer: nan too large at 4844 x = {NUMBER}  {values}",
            "Forward Activation FAILED: .*",
            rf"Difference in neuron back-propagation: nan too large at 4844 dy = \S+ x = \S+ y = {NUMBER}  {values}",
            "Backward Activation FAILED: .*",
        ],
        f"tensorop {SHAPE}": [
            "Difference in Tensor Op result: nan too large at 4844 cpu value = 1 , .*",
            "Tensor Op FAILED: .*",
        ],
    }.items():
        result = broken(line).assert_lines(*patterns, "  reproduce: .*")
        assert result.code == 1 and "erifies" not in result.out


def test_a_mask_that_keeps_the_wrong_share_fails_even_if_the_reference_replays_it(mdriver):
    result = mdriver.patched(("ops/dropout.py", "self.probability * 2**32", "self.probability * 0.9 * 2**32"))(
        "dropout -d 50000 -F 1"
    )
    assert result.code == 1 and "Verifies" not in result.out
    result.assert_lines(
        r"Forward Dropout FAILED: .* \(share kept, .*",
        r"  share kept: 0.5[45]\d* of mask, should be 0.5 within 0.01\d*",
    )


def test_the_originals_lines_and_files(mdriver):
    size, count = 4 * 100 * 3 * 32 * 32, ", for 9 iterations."
    mdriver("activ -t 1 -w 1").assert_passed().assert_lines(
        f"Wall-clock Time Forward GPU Activation Elapsed: {MS} ms{count}",
        f"GPU Kernel Min Time Forward Activation Elapsed: {MS} ms",
        f"GPU Kernel Avg Time Forward Activation Elapsed: {MS} ms{count}",
        "stats: name, bytesRead, bytesWritten, GB/s, timeMs",
        f"stats: fwd-activ, {size}, {size}, {MS}, {MS}",
        "Forward Activation Verifies on CPU and GPU",
        f"stats: bwd-activ, {2 * size}, {size}, {MS}, {MS}",
        "Backward Activation Verifies on CPU and GPU",
    )
    mdriver("tensorop -t 1 -w 1 -i 1").assert_passed().assert_lines(
        f"Wall-clock Time Tensor Ops Elapsed: {MS} ms, for 1 iterations.",
        f"GPU Kernel Min Time Tensor Op Elapsed: {MS} ms",
        f"stats: tensor op, 0, {4 * 64 * 3 * 32 * 32}, {MS}, {MS}",
        "Tensor Op verifies on CPU and GPU",
    )
    mdriver("dropout -d 2,3,4,5,6,7 -t 1 -w 1 -o 1").assert_passed().assert_lines(
        "Only support up to 5D-tensor dropout",
        f"Wall-clock Time Dropout Elapsed: {MS} ms",
        rf"GPU Kernel Time Forward Dropout. Elapsed: {MS} ms \(average\)",
        rf"Forward Dropout Verifies on CPU and GPU \({NUMBER}\)",
        f"Wall-clock Time Backward Dropout Elapsed: {MS} ms",
        rf"CPU Time Backward Dropout. Elapsed: {MS} ms \(average\)",
        rf"Backward Dropout Verifies on CPU and GPU \({NUMBER}\)",
    )
    x, y, dy, dx = (
        np.fromfile(mdriver.folder / f"dump_{name}.bin", "f4") for name in ("in", "fwd_out_cpu", "dout", "bwd_out_cpu")
    )
    assert x.size == 720 and set(y / x) == {0, 2} and np.array_equal(y / x, dx / dy)


def test_bad_input_is_refused(mdriver):
    causes = {
        "activ -m 11": "from 0 to 10",
        "activ -H 0": "at least 1",
        "activ -m 6 -G 100 -F 1": "too large",
        "tensorop -o -1": "from 0 to 5",
        "tensorop -F 2": "no backward pass",
        "dropout -p 1.5": "from 0 to 1",
        "dropout -d 4x4": "joined by commas",
        "dropout -d 4,0": "at least 1",
        "dropout -l 4294967296": "at most 4294967295",
    }
    mdriver.assert_all_refused(causes)
