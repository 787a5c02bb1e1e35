"""What the cases of layernorm, addlayernorm, t5layernorm and groupnorm share."""

from hypothesis import strategies as st

from tests.support.cases import Cases
from tests.support.lines import by_problem

SUFFIXES = ["", "fp16", "bfp16"]
NO_EPS = ("norm/forward.hip", "statistics.variance + eps", "statistics.variance")
LENGTHS = st.integers(1, 12) | st.integers(1, 130)
ROWS = st.builds("-X {}x{}".format, st.integers(1, 90), LENGTHS | st.integers(1, 20_000))


def norm_cases(op, compared, random_flags, **rest):
    """`compared` has for each line the first axis of a row or the number of groups, and whether w and b apply."""
    meanings = by_problem(compared)
    extras = st.sampled_from(["", "-e 1e-12", "-e 0.1", "--solver solo", "-J 1"])
    return Cases(
        compared=list(compared),
        reference=lambda torch, problem, tensors: _by_torch(torch, op, tensors, *meanings[problem]),
        tolerance=lambda problem, largest: (1e-5, 2e-6 * largest),
        random_lines=st.builds(f"{op}{{}} {{}} {{}}".format, st.sampled_from(SUFFIXES), random_flags, extras),
        **rest,
    )


def _by_torch(torch, op, t, number, affine):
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
    assert t.keys() - expected.keys() <= {"x", "x2", "dy", "w", "b"}
    return expected
