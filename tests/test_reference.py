"""Holds dumped results against PyTorch in float64. They have also passed the NumPy reference, so that is held too."""

import hashlib

import numpy as np
import pytest
from cases import ACTIVATIONS, PASSES, TYPES
from support import SMALL

pytestmark = pytest.mark.gpu


def activations(torch):
    f = torch.nn.functional
    return [
        lambda v: v,
        torch.sigmoid,
        lambda v: 1.5 * torch.tanh(0.7 * v),
        f.relu,
        f.softplus,
        torch.abs,
        lambda v: f.relu(0.5 + 0.8 * v) ** 2.5,
        lambda v: f.hardtanh(v, 0, 0.9),
        lambda v: f.leaky_relu(v, 0.2),
        lambda v: f.elu(v, 0.6),
        lambda v: f.hardtanh(v, -0.4, 0.8),
    ]


def assert_as_torch(torch, dumped, spatial, act=lambda v: v):
    t = {name: torch.tensor(array, dtype=torch.float64) for name, array in dumped.items()}
    x = t["x"].requires_grad_()
    scale, bias = (t.get(name, 0 * t["scale"].detach()).flatten().requires_grad_() for name in ("scale", "bias"))
    given = "est_mean" in t
    mean, variance = (t.get(name) for name in ("old_running_mean", "old_running_var"))
    if given:
        mean, variance = t["est_mean"], t["est_var"] if "est_var" in t else t["est_inv"] ** -2 - 1e-3
    mean, variance = (None if tensor is None else tensor.flatten() for tensor in (mean, variance))
    features = x if spatial else x.flatten(1)
    v, saved_mean, saved_inv = torch.native_batch_norm(features, scale, bias, mean, variance, not given, 0.1, 1e-3)
    y = act(v.reshape(x.shape))
    expected = {"y": y, "saved_mean": saved_mean, "saved_inv": saved_inv, "running_mean": mean, "running_var": variance}
    if "dy" in t:
        expected |= zip(("dx", "dscale", "dbias"), torch.autograd.grad(y, (x, scale, bias), t["dy"]), strict=True)
    assert {"y", "dx"} & dumped.keys()
    for name in expected.keys() & dumped.keys():
        exact = expected[name].detach().numpy().reshape(dumped[name].shape)
        np.testing.assert_allclose(dumped[name], exact, rtol=2e-5, atol=2e-5 * abs(exact).max(), err_msg=name)


@pytest.mark.parametrize("mode", [0, 1])
@pytest.mark.parametrize("shape", ["-H 5 -W 4", "-D 2 -H 3 -W 4 -L NDHWC"])
def test_every_pass(mdriver, torch, mode, shape):
    for dumped in mdriver.dumps([f"bnorm -n 7 -c 5 {shape} -m {mode} {flags}" for flags in PASSES]):
        assert_as_torch(torch, dumped, mode)


@pytest.mark.parametrize("mode", [0, 1])
@pytest.mark.parametrize("flags", ["-F 1", "-F 2 -r 1", "-b 1 -s 1"])
def test_every_activation_in_every_pass_and_mode(mdriver, torch, mode, flags):
    lines = [f"bnorm -n 7 -c 5 -H 5 -W 4 -m {mode} {flags} {act}" for act in ACTIVATIONS]
    for dumped, act in zip(mdriver.dumps(lines), activations(torch), strict=True):
        assert_as_torch(torch, dumped, mode, act)


def test_tensors_that_span_many_windows_and_bands(mdriver, torch):
    small_pieces = mdriver.patched(("host_ref/lib/reference.py", "1 << 17", "1 << 6"))
    shapes = [("-n 5 -c 7 -H 9 -W 11", 1), ("-n 3 -c 19 -H 12 -W 11 -L NHWC", 1), ("-n 2 -c 2 -H 50 -W 50 -L NHWC", 1)]
    shapes += [("-n 11 -c 3 -H 5 -W 5 -L NHWC", 0)]
    for flags in ("-r 1 -s 1", "-b 1 -s 1"):
        dumps = small_pieces.dumps([f"bnorm {shape} -m {mode} {flags} -f 3" for shape, mode in shapes])
        for dumped, (_, mode) in zip(dumps, shapes, strict=True):
            assert_as_torch(torch, dumped, mode, torch.relu)


@pytest.mark.thorough
def test_honest_results_of_another_library_pass(mdriver, torch):
    lines = [f"{base} -n 6 -c 8 -H 5 -W 5 -m 1 -L NHWC {flags}" for base in TYPES for flags in PASSES]
    lines += [f"bnormfp16 -n 6 -c 8 -H 5 -W 5 {flags} {act}" for flags in ("-F 1", "-b 1") for act in ACTIVATIONS]
    lines += [f"bnormfp16 -n 32 {shape} -m 1 -L NHWC -b 1 -s 1 -f 3" for shape in ("-c 64 -H 1 -W 1", "-c 1 -H 5 -W 5")]
    records = mdriver.assert_all_pass(lines, "--solver torch -- -i 1")
    assert {(record["solver"], record["kernels"]) for record in records} == {("torch", "PyTorch")}


def test_peer_is_timed_by_the_same_method(mdriver, torch):
    record = mdriver.record(f"{SMALL} --peer --cold -i 2")
    assert record["solver"] == "team" and record["peer_ms"] > 0 and record["peer_timing"] == record["timing"]


def test_data_can_expose_mistakes(mdriver):
    forward, backward = mdriver.dumps([f"bnormfp16 -n 16 -c 12 -m 1 {flags}" for flags in ("-r 1", "-b 1 -s 1")])
    x = forward["x"].astype(np.float64)
    assert x.dtype != forward["x"].dtype == np.float32 and abs(x).min() >= 2**-14
    assert x.var((0, 2, 3)).min() < 1e-3 < x.var((0, 2, 3)).max() / 100
    assert (abs(forward["scale"]) > abs(forward["bias"])).all() and forward["scale"].min() < 0 < forward["scale"].max()
    assert (forward["old_running_var"] > 0).all()
    assert not np.allclose(forward["running_mean"].ravel(), x.mean((0, 2, 3)), atol=0.01)
    np.testing.assert_allclose(backward["saved_mean"].ravel(), x.mean((0, 2, 3)), rtol=1e-6)
    assert abs(np.corrcoef(x[:, 1].ravel(), backward["dy"][:, 1].ravel())[0, 1]) < 0.03


@pytest.mark.thorough
def test_a_seed_gives_the_same_data_on_every_back_end(mdriver):
    def digest(driver, options=""):
        dumps = driver.dumps([f"{base} -n 4 -c 7 -H 9 -W 9 -m 1" for base in TYPES[:3]], options)
        return hashlib.sha256(b"".join(d[name].tobytes() for d in dumps for name in ("x", "scale"))).hexdigest()[:16]

    assert digest(mdriver) == "5cb5b154a8387c68"
    seven = digest(mdriver, "--seed 7")
    assert seven == digest(mdriver.env(MIOPEN_DEBUG_DRIVER_PRNG_SEED=7)) != digest(mdriver, "--seed 8")
    assert seven == digest(mdriver.env(MIOPEN_DEBUG_DRIVER_PRNG_SEED=9), "--seed 7")


def test_seed_zero_in_the_environment_draws_one(mdriver):
    first, second = (mdriver.env(MIOPEN_DEBUG_DRIVER_PRNG_SEED=0).record(SMALL)["seed"] for _ in range(2))
    assert first != second
