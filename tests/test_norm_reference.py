"""Holds the layer-norm family's dumps against PyTorch in float64. They have also passed the NumPy reference."""

import numpy as np
import pytest
from cases import NORM_TYPES

pytestmark = pytest.mark.gpu

# A command, and what it means: the first axis of a row or the number of groups, and whether w and b apply.
PROBLEMS = [
    ("t5layernorm -X 9x5x37 -m 5", 2, True),
    ("t5layernorm -X 45x37 -m 4", 1, False),
    ("t5layernorm -X 3x200 -m 5", 1, True),
    ("layernorm -X 45x37 -o 1 -m 0", 1, False),
    ("layernorm -N 3 -C 5 -H 4 -W 7 -o 2 -m 1", 2, True),
    *((f"layernorm -N 3 -C 5 -H 4 -W 7 -L NHWC -o {axis} -m 1", axis, True) for axis in range(4)),
    ("layernorm -N 2 -C 70 -D 2 -H 2 -W 5 -L NDHWC -o 3 -m 1", 3, True),
    ("addlayernorm -X 9x5x37 -o 1 -m 3", 1, True),
    ("addlayernorm -X 45x37 -o 1 -m 2", 1, False),
    ("groupnorm -n 3 -c 12 -D 3 -H 4 -W 7 -g 3 -m 1", 3, True),
    ("groupnorm -n 9 -c 6 -H 0 -W 3 -g 2 -m 1", 2, True),
    ("groupnorm -n 9 -c 6 -H 0 -W 3 -g 2 -m 0", 2, False),
]


def as_torch(torch, op, dumped, number, affine):
    t = {name: torch.tensor(array, dtype=torch.float64) for name, array in dumped.items()}
    x = (t["x"] + t.get("x2", 0)).requires_grad_()
    shape = x.shape[1:2] if op == "groupnorm" else x.shape[number:]
    w = (t["w"].reshape(shape) if affine else torch.ones(shape, dtype=x.dtype)).requires_grad_()
    b = (t["b"].reshape(shape) if affine and "b" in t else torch.zeros(shape, dtype=x.dtype)).requires_grad_()
    if op == "t5layernorm":
        y = torch.nn.functional.rms_norm(x, shape, w, 1e-5)
        expected = {"y": y, "rstd": (y / w / x)[..., 0]}
    elif op == "groupnorm":
        results = torch.native_group_norm(x, w, b, *x.shape[:2], x[0, 0].numel(), number, 1e-5)
        expected = dict(zip(("y", "mean", "rstd"), results, strict=True))
    else:
        expected = dict(zip(("y", "mean", "rstd"), torch.native_layer_norm(x, shape, w, b, 1e-5), strict=True))
    if "dy" in t:
        gradients = torch.autograd.grad(expected["y"], (x, w, b), t["dy"], allow_unused=True)
        expected |= zip(("dx", "dw", "db"), gradients, strict=True)
    return expected


@pytest.mark.parametrize("window", [pytest.param(17, marks=pytest.mark.thorough), 6])
def test_every_op_pass_and_layout(mdriver, torch, window):
    """Backward runs alone, so its stored statistics are held against PyTorch's too. Small windows cut every row."""
    driver = mdriver.patched(("host_ref/lib/reference.py", "1 << 17", f"1 << {window}"))
    passes = [
        (f"{line} -F {direction}", *meaning)
        for line, *meaning in PROBLEMS
        for direction in ((1, 2) if line.startswith(("t5", "layer")) else (1,))
    ]
    dumps = driver.dumps([line for line, *_ in passes], "-- -i 1")
    for dumped, (line, *meaning) in zip(dumps, passes, strict=True):
        expected = as_torch(torch, line.split()[0], dumped, *meaning)
        assert dumped.keys() - expected.keys() <= {"x", "x2", "dy", "w", "b"}
        for name in expected.keys() & dumped.keys():
            exact = expected[name].detach().numpy().reshape(dumped[name].shape)
            np.testing.assert_allclose(dumped[name], exact, rtol=1e-5, atol=2e-6 * abs(exact).max(), err_msg=line)


@pytest.mark.thorough
def test_honest_results_of_another_library_pass(mdriver, torch):
    lines = [
        line.replace(" ", f"{suffix} ", 1)
        for line, *_ in PROBLEMS
        for suffix in NORM_TYPES
        # In 16 bits PyTorch rounds along the way: group statistics on a GPU, and the sums of dw on the cpu.
        if not (suffix and line.startswith("group"))
    ]
    on_cpu = mdriver.environment["MDRIVER_BACKEND"] == "cpu"
    lines = [f"{line} -F 1" if on_cpu and line.startswith(("layernormf", "layernormb")) else line for line in lines]
    records = mdriver.assert_every_pass(lines, "--solver torch -- -i 1")
    assert {record["kernels"] for record in records} == {"PyTorch"}


@pytest.mark.thorough
def test_peer_and_floor(mdriver, torch):
    lines = [line.replace(" ", "bfp16 ", 1) for line, *_ in (PROBLEMS[0], PROBLEMS[7], PROBLEMS[10], PROBLEMS[12])]
    for record in mdriver.assert_every_pass(lines, "--peer --floor -- -i 1"):
        assert record["peer_ms"] > 0 < record["floor_ms"] and record["peer_implementation"]


def test_data_can_expose_mistakes(mdriver):
    (plain,) = mdriver.dumps(["layernorm -X 45x37 -o 1 -m 0 -F 1"])
    variance = plain["x"].astype(np.float64).var(1)
    assert variance[0] < 1e-5 < variance.max() / 1e4
    assert plain["w"].min() < 0 < plain["w"].max() and (abs(plain["w"]) > abs(plain["b"])).all() and plain["b"].all()
