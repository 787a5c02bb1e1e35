"""Convolution from Python."""

import re
import shlex

import ml_dtypes
import numpy as np
import pytest

import mdriver as api
from mdriver import Convolution, TensorSpec, UnsupportedError, UsageError
from tests.ops.conv.problems import Case
from tests.support import ROOT

EXAMPLE = (ROOT / "examples/convolution.py").read_text()
RANDOM = np.random.default_rng(0)
X, W = (RANDOM.uniform(-1, 1, shape).astype("f4") for shape in ((2, 4, 9, 8), (4, 1, 3, 3)))
DEPTHWISE = Convolution(groups=4)


@pytest.fixture
def handle(mdriver, monkeypatch):
    for name in ("MDRIVER_TUNING_DB", "MDRIVER_LOCK_DIR"):
        monkeypatch.setenv(name, mdriver.environment[name])
    with api.Handle() as opened:
        yield opened


@pytest.mark.gpu
def test_the_example(mdriver):
    assert mdriver.python(EXAMPLE).assert_passed().lines[-1] == "the gradients agree"


@pytest.mark.gpu
@pytest.mark.thorough
def test_the_manuals_code(mdriver):
    manual = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL))
    assert mdriver.python(manual).assert_passed().lines[0] == "(8, 32, 14, 14)"


@pytest.mark.gpu
@pytest.mark.parametrize(
    "case",
    [
        Case("conv", 2, 4, 8, 4, False, ((9, 3, 1, 2, 1, 0), (8, 2, 0, 1, 2, 0)), ("NHWC", "NCHW", "CHWN"), 1, False),
        Case(
            "conv",
            2,
            4,
            6,
            2,
            True,
            ((3, 2, 0, 2, 1, 1), (4, 3, 1, 1, 1, 0), (2, 1, 0, 3, 1, 2)),
            ("NCDHW",) * 3,
            1,
            False,
        ),
        Case("conv", 2, 8, 4, 1, False, ((5, 3, 1, 1, 1, 0),) * 2, ("NCHW", "CHWN", "NCHW"), 4, False),
    ],
)
def test_every_solution_and_direction_with_alpha_and_beta(handle, torch, case):
    sizes, filters, *steps = zip(*case.axes, strict=True)
    steps = dict(zip(("padding", "stride", "dilation", "output_padding"), steps, strict=True))
    conv = Convolution(**steps, groups=case.groups, transposed=case.transposed)
    first, second = (case.c, case.k) if case.transposed else (case.k, case.c)
    shapes = [(case.n, case.c, *sizes), (first, second // case.groups, *filters)]
    shapes.append(conv.output_shape(*shapes))
    layer = handle.layer(
        conv, *(TensorSpec(s, "fp32", layout, case.vector) for s, layout in zip(shapes, case.layouts, strict=True))
    )
    arrays = {name: RANDOM.uniform(-1, 1, shape).astype("f4") for name, shape in zip("xwy", shapes, strict=True)}
    directions = {
        "fwd": (layer.forward, "xwy"),
        "bwd": (layer.backward_data, "ywx"),
        "wrw": (layer.backward_weights, "yxw"),
    }
    for name, (direction, letters) in directions.items():
        expected = case.by_torch(torch, name, {**arrays, "dy": arrays["y"]})
        a, b, old = (arrays[letter] for letter in letters)
        for solution in direction.solutions():
            np.testing.assert_allclose(direction.run(a, b, solution=solution), expected, atol=1e-5)
            *operands, out = (handle.to_device(arrays[letter], getattr(layer, letter)) for letter in letters)
            assert direction.run(*operands, out, solution=solution.id, alpha=-2, beta=0.5) is out
            np.testing.assert_allclose(out.numpy(), 0.5 * old - 2 * expected, atol=2e-5)


@pytest.mark.gpu
def test_other_types_strided_arrays_and_a_nan_in_the_old_result(handle):
    exact = handle.layer(DEPTHWISE, X, W).forward.run(np.rint(2 * X), np.rint(2 * W))
    for kind, result in ((ml_dtypes.bfloat16,) * 2, (np.int8, np.int32)):
        x, w = (np.rint(2 * values).astype(kind) for values in (X, W))
        y = handle.layer(DEPTHWISE, x, w).forward.run(x, w)
        assert y.dtype == result and (y == exact).all()
    channels_last = np.rint(2 * X).transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2)
    layer, roomy = handle.layer(DEPTHWISE, channels_last, W), np.full((2, 4, 7, 12), np.nan, "f4")
    layer.forward.run(channels_last, np.rint(2 * W), roomy[..., ::2])
    assert layer.y.layout == "NHWC" and (roomy[..., ::2] == exact).all() and np.isnan(roomy[..., 1::2]).all()


@pytest.mark.gpu
def test_rows_that_no_tap_reads_may_hold_anything(handle):
    x, dy = np.ones((1, 4, 6, 6), "f4"), np.ones((1, 4, 2, 2), "f4")
    x[:, :, -1] = x[..., -1] = np.inf
    weights = handle.layer(Convolution(groups=4, stride=2), x, W).backward_weights
    assert [(weights.run(dy, x, solution=one) == 4).all() for one in weights.solutions()] == [True] * 3


def test_handles_on_several_threads_restore_the_signal_handlers(mdriver):
    result = mdriver.python("""
        import ctypes, threading, numpy as np, mdriver
        def handler():
            action = (ctypes.c_void_p * 32)()
            ctypes.CDLL(None).sigaction(11, None, action)
            return action[0]
        def work():
            with mdriver.Handle() as handle:
                for _ in range(20):
                    handle.bias_gradient(np.ones((8, 4, 64, 64), "f4"))
        before, threads = handler(), [threading.Thread(target=work) for _ in range(3)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        print(handler() == before)
    """)
    assert result.assert_passed().lines == ["True"]


def test_wrapped_memory_is_used_in_place(handle):
    both = handle.to_device(np.stack([X, -X]))
    second = handle.wrap(both.address + X.nbytes, TensorSpec(X.shape))
    handle.add_bias(second, np.ones(4, "f4"))
    np.testing.assert_array_equal(both.numpy(), np.stack([X, 1 - X]))
    with pytest.raises(UsageError, match="multiple of 16"):
        handle.wrap(both.address + 4, TensorSpec(X.shape))


def test_bias(handle):
    b, db = np.arange(4, dtype="f4"), np.ones(4, "f4")
    np.testing.assert_allclose(handle.add_bias(X.copy(), b, alpha=2, beta=1), 3 * X + 2 * b[:, None, None], atol=1e-6)
    handle.bias_gradient(handle.to_device(X), db, alpha=0.5, beta=3)
    np.testing.assert_allclose(db, 3 + X.sum((0, 2, 3)) / 2, atol=1e-5)


def test_find_shares_its_database_with_the_command(handle, mdriver):
    forward = handle.layer(DEPTHWISE, X, W).forward
    assert {solution.time_source for solution in forward.solutions()} == {"estimate"}
    found = forward.find(2)
    record = mdriver.record("conv -n 2 -c 4 -H 9 -W 8 -k 4 -g 4 -F 1")
    assert [(one.name, one.time_ms) for one in found] == [(s["name"], s["time_ms"]) for s in record["solutions"][:2]]
    forward.find(exhaustive=True)
    assert mdriver.record("conv -n 2 -c 4 -H 9 -W 8 -k 4 -g 4 -F 1")["tuned"]


def test_workspaces_and_compiling_ahead(handle, tmp_path, monkeypatch):
    x, dy = np.ones((16, 2, 40, 40), "f4"), np.ones((16, 4, 38, 38), "f4")
    weights = handle.layer(Convolution(), x, TensorSpec((4, 2, 3, 3))).backward_weights
    size = weights.workspace_size("implicit_gemm")
    assert weights.workspace_size() > size > weights.workspace_size(1001) == 0
    assert (weights.run(dy, x, algorithm=5, workspace=handle.workspace(size)) == 16 * 38 * 38).all()
    with pytest.raises(UsageError, match=f"needs {size}"):
        weights.run(dy, x, algorithm=5, workspace=handle.workspace(size - 1))
    assert [solution.name for solution in weights.find(workspace_limit=size - 1)] == ["direct"]

    monkeypatch.setenv("MDRIVER_CACHE_DIR", str(tmp_path / "fresh"))
    with api.Handle() as fresh:
        forward = fresh.layer(DEPTHWISE, X, W).forward
        forward.compile("direct")
        compiled = set(tmp_path.glob("fresh/**/*"))
        forward.run(X, W, solution="direct")
        assert compiled and set(tmp_path.glob("fresh/**/*")) == compiled


def test_a_logged_command_replays_the_call_bit_for_bit(handle, mdriver, tmp_path, monkeypatch, capsys):
    x, w = X.astype("f2"), RANDOM.uniform(-1, 1, (4, 3, 3, 2)).astype("f2")
    conv = Convolution(stride=(2, 3), output_padding=(1, 2), groups=2, transposed=True)
    forward = handle.layer(conv, TensorSpec(x.shape, "fp16", cast="fp8"), w).forward
    forward.run(x, w)
    monkeypatch.setenv("MIOPEN_ENABLE_LOGGING_CMD", "1")
    y = forward.run(x, w, alpha=0.1, solution="direct")
    forward.find(workspace_limit=100)
    handle.bias_gradient(y)
    logged = re.findall(
        r"^mdriver\(\w+\): Command \[(\w+)\] (.*)\./bin/MIOpenDriver (.*)$", capsys.readouterr().err, re.M
    )
    functions, variables, commands = zip(*logged, strict=True)
    assert functions == ("LogCmdConvolution", "LogCmdFindConvolution", "LogCmdConvolution")

    x.tofile(tmp_path / "x"), w.tofile(tmp_path / "w")
    assert "Solution: 1001/direct" in mdriver(f"{commands[0]} -d x -e w -o 1").assert_passed().out
    assert (tmp_path / "dump_fwd_out_gpu.bin").read_bytes() == y.tobytes()
    assert shlex.split(variables[1]) == ["MIOPEN_DRIVER_CONV_WORKSPACE_SIZE_ADJUST=100"]
    assert [record["pass"] for record in mdriver.assert_every_pass(commands[1:])] == ["fwd", "wrw", "bias_bwd"]


def forward_of(handle):
    return handle.layer(DEPTHWISE, X, W).forward


MISTAKES = [
    (lambda h: Convolution(stride=0), UsageError, "stride must be at least 1"),
    (lambda h: Convolution(padding=1.5), UsageError, "padding must be a whole number"),
    (lambda h: Convolution(output_padding=1), UsageError, "transposed=True"),
    (lambda h: Convolution(padding=(1, 1, 1), groups=4).output_shape(X.shape, W.shape), UsageError, "2 spatial axes"),
    (lambda h: h.layer(Convolution(), X, W), UsageError, "x has 4 channels, but w is for 1"),
    (lambda h: h.layer(Convolution(groups=4, dilation=5), X, W), UsageError, "w.shape[2]=3 with dilation[0]=5"),
    (lambda h: h.layer(DEPTHWISE, X.astype(float), W), UsageError, "not float64"),
    (lambda h: h.layer(DEPTHWISE, X, W, X), UsageError, "y must be (2, 4, 7, 6) fp32"),
    (lambda h: h.layer(DEPTHWISE, X.astype("i1"), W.astype("i1")).backward_data, UnsupportedError, "Int8 Backward"),
    (lambda h: forward_of(h).run(W, X), UsageError, "x must be (2, 4, 9, 8) fp32"),
    (lambda h: forward_of(h).run(X.tolist(), W), UsageError, "not a list"),
    (lambda h: forward_of(h).run(X, W, beta=1), UsageError, "pass it as out"),
    (lambda h: forward_of(h).run(X, W, alpha=float("nan")), UsageError, "alpha must be"),
    (lambda h: forward_of(h).run(X, W, alpha=10**400), UsageError, "range of fp32"),
    (lambda h: forward_of(h).run(X, W, workspace="abc"), UsageError, "workspace must be"),
    (lambda h: forward_of(h).run(X, W, solution=85), UnsupportedError, "85 (ConvDirectNaiveConvFwd) does not"),
    (lambda h: forward_of(h).run(X, W, solution="direkt"), UsageError, "did you mean direct?"),
    (lambda h: forward_of(h).run(X, W, algorithm=3), UnsupportedError, "algorithm 3 was not found"),
    (lambda h: forward_of(h).find(0), UsageError, "count must be at least 1"),
    (
        lambda h: h.layer(Convolution(padding=1, groups=4), X, W).forward.run(x := h.to_device(X), W, x),
        UsageError,
        "share memory",
    ),
    (lambda h: h.empty(TensorSpec((2**20, 2**20, 2**10))), api.RunError, "not enough device memory"),
    (lambda h: h.close() or h.to_device(X), UsageError, "closed"),
    (lambda h: api.Handle("cdua"), UsageError, "cdua"),
]


@pytest.mark.parametrize(("mistake", "kind", "cause"), MISTAKES, ids=[cause for *_, cause in MISTAKES])
def test_mistakes_raise_clear_exceptions(handle, mistake, kind, cause):
    with pytest.raises(kind, match=re.escape(cause)):
        mistake(handle)


@pytest.mark.thorough
def test_on_hip_everything_is_released(hip):
    assert hip.python(EXAMPLE).assert_passed().lines[-1] == "the gradients agree"
    assert hip.hip_calls()[-1] == ("finish", 0)


@pytest.mark.gpu
@pytest.mark.gpu_only
def test_pytorchs_tensors_on_the_device(handle, torch):
    x, w = (torch.tensor(values, device="cuda").to(memory_format=torch.channels_last) for values in (X, W))
    expected = torch.nn.functional.conv2d(x.double(), w.double(), groups=4)
    y = torch.zeros_like(expected, dtype=torch.float32)
    handle.layer(DEPTHWISE, x, w, y).forward.run(x, w, y)
    torch.testing.assert_close(y, expected.float())
