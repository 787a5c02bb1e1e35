"""`mdriver.check`. tests/conformance/test_own_data.py takes every op through it."""

import numpy as np
import pytest

import mdriver

RANDOM = np.random.default_rng(1)
A, B = (np.float32(RANDOM.standard_normal(shape)) for shape in ((24, 300), (300, 40)))
GEMM, NORM = "gemm -m 24 -n 40 -k 300", "t5layernorm --input 24x300"


def test_it_judges_a_result_and_says_that_it_ran_no_probes():
    (record,) = mdriver.check(GEMM, {"a": A, "b": B}, {"c": A @ B})
    assert (record["status"], record["probes"], record["backend"]) == ("passed", {}, None)
    assert "ran no probes" in record["notes"][0]


def test_a_wrong_element_is_found_and_placed():
    c = A @ B
    c[7, 9] += 0.02
    (record,) = mdriver.check(GEMM, {"a": A, "b": B}, {"c": c})
    assert (record["status"], record["checks"][0]["worst"]["index"]) == ("failed", [0, 7, 9])


def test_narrow_operands_fail_and_a_wider_result_passes():
    results = [np.float32(np.float16(A)) @ np.float32(np.float16(B)), A.astype(float) @ B, np.full((24, 40), 1e300)]
    records = [mdriver.check(GEMM, {"a": A, "b": B}, {"c": c})[0] for c in results]
    assert [record["status"] for record in records] == ["failed", "passed", "failed"]
    assert "Note: c is given in float64, and judged as fp32." in records[1]["notes"]


def test_a_long_sum_is_judged_closely_unless_the_caller_declares_its_chain():
    x, dy = np.float32(np.random.default_rng(2).standard_normal((2, 500_000, 1)))
    inputs, exact = {"x": x, "dy": dy, "w": [0.5]}, (np.minimum(x, 0) * dy).sum(dtype=float)
    statuses = [
        mdriver.check("prelu -D 500000x1 -P 1 -F 2", inputs, {"dw": [dw]}, chain=chain)[0]["status"]
        for dw, chain in ((exact, None), (exact + 10, None), (exact + 10, 500_000), (0, 500_000))
    ]
    assert statuses == ["passed", "failed", "passed", "failed"]


def test_a_mean_far_from_zero_does_not_widen_a_norms_bound():
    x = np.float32(np.random.default_rng(3).normal(100, 1, (8, 2, 28, 28)))
    exact = x.astype(float)
    y = (exact - exact.mean((0, 2, 3), keepdims=True)) / np.sqrt(exact.var((0, 2, 3), keepdims=True) + 1e-3)
    inputs, command = {"x": x, "scale": [1, 1], "bias": [0, 0]}, "bnorm -n 8 -c 2 -H 28 -W 28 -m 1 -F 1"
    assert [mdriver.check(command, inputs, {"y": y * by})[0]["status"] for by in (1, 1.01)] == ["passed", "failed"]


def test_a_bound_that_admits_much_gets_a_note():
    x = np.float32([1e8, 1, -1e8, 1]).reshape(1, 4)
    (record,) = mdriver.check("reduce -D 1,4 -R 1 -O 0", {"x": x}, {"y": [1]})
    assert record["status"] == "passed" and "the bound of y is more than its size" in record["notes"][-1]


def test_each_pass_with_an_output_is_judged_and_takes_the_results_of_the_earlier():
    x, w = A.astype(float), B[:, 0]
    rstd = np.float32((np.square(x).mean(1) + 1e-5) ** -0.5)
    inputs, dw = {"x": A, "w": w, "dy": A[::-1]}, (A[::-1] * x * rstd[:, None]).sum(0)
    records = mdriver.check(NORM, inputs, {"rstd": rstd, "dw": dw})
    assert [(one["pass"], one["status"], one["unchecked"]) for one in records] == [
        ("fwd", "passed", ["y"]),
        ("bwd", "passed", ["dx"]),
    ]
    assert [one["pass"] for one in mdriver.check(NORM, inputs, {"rstd": rstd})] == ["fwd"]


def test_tensors_of_pytorch_serve_in_any_type_and_layout(torch):
    x, w = torch.randn(2, 8, 6, 6).bfloat16(), torch.randn(4, 8, 3, 3).bfloat16().requires_grad_()
    b = torch.randn(4).bfloat16()
    y = torch.nn.functional.conv2d(x.double(), w.double()).bfloat16().to(memory_format=torch.channels_last)
    command = "convbfp16 -n 2 -c 8 -H 6 -W 6 -k 4"
    assert [one["status"] for one in mdriver.check(command, {"x": x, "w": w}, {"y": y})] == ["passed"]
    (biased,) = mdriver.check(f"{command} -b 1", {"old_y": y, "b": b}, {"y": y + b[:, None, None]})
    assert (biased["pass"], biased["status"]) == ("bias_fwd", "passed")
    both = mdriver.check(f"{command} -b 1", {"x": x, "w": w, "old_y": 0 * y, "b": b}, {"y": 0 * y + b[:, None, None]})
    assert [(one["pass"], one["status"]) for one in both] == [("fwd", "failed"), ("bias_fwd", "passed")]


@pytest.mark.parametrize(
    ("command", "inputs", "outputs", "cause"),
    [
        (GEMM, {"a": A}, {"c": A @ B}, "inputs lacks b, which fwd reads"),
        (GEMM, {"A": A, "b": B}, {"c": A @ B}, "inputs has 'A', and this command's are a b; did you mean a?"),
        (GEMM, {"a": A, "b": B}, {"y": A @ B}, "outputs has 'y', and this command's are c"),
        (GEMM, {"a": A, "b": B}, {}, "outputs is empty"),
        (GEMM, {"a": A, "b": B.T}, {"c": A @ B}, "inputs['b'] has the shape (40, 300), and b is (1, 300, 40)"),
        (GEMM, {"a": A.astype(float) / 3, "b": B}, {"c": A @ B}, "which a would round to"),
        (GEMM, {"a": [[1], [2, 3]], "b": B}, {"c": A @ B}, "inputs['a'] is no array"),
        (GEMM, {"a": A, "b": B}, {"c": (A @ B).astype(str)}, "outputs['c'] holds <U"),
        ("kthvalue -D 24x300", {"x": A}, {"indices": A[:, 0]}, "which indices cannot hold"),
        (GEMM, [A, B], {"c": A @ B}, "must be a dictionary"),
        (f"{GEMM} --dump d", {"a": A, "b": B}, {"c": A @ B}, "--dump does not go with mdriver.check"),
        ("gemm -m 0", {}, {}, "at least 1"),
    ],
)
def test_a_mistake_is_a_record_that_names_it(command, inputs, outputs, cause):
    (record,) = mdriver.check(command, inputs, outputs)
    assert record["status"] == "invalid" and cause in record["message"], record["message"]
