from hypothesis import strategies as st

from tests.support.cases import Cases

FORMULA, SLIDING = "lrn/formula.h", "lrn/sliding.hip"
SHAPE = "-n 2 -c 9 -H 13 -W 13"


def _by_torch(torch, p, x):
    functional, padding = torch.nn.functional, ((p.window - 1) // 2, p.window // 2)
    if p.cross:  # PyTorch puts an even window on the other side
        return functional.local_response_norm(x.flip(1), p.window, p.alpha, p.beta, p.k).flip(1)
    means = functional.avg_pool2d(functional.pad(x * x, padding * 2), p.window, stride=1)
    return x * (p.k + p.alpha * means) ** -p.beta


_LENGTHS = st.integers(1, 9) | st.integers(1, 70)
_LINES = st.builds(
    "lrn{} -n {} -c {} -H {} -W {} -m {} -N {} {}".format,
    st.sampled_from(["", "fp16", "bfp16"]),
    st.integers(1, 3),
    st.integers(1, 40),
    _LENGTHS,
    _LENGTHS,
    st.integers(0, 1),
    st.integers(1, 9) | st.integers(1, 20),
    st.sampled_from(["", "-A 0", "-A 50 -K 0.01", "-A -0.5", "-B 0", "-B -1", "-B 4", "-K 0", "-K 1e20", "-J 1"]),
)
_FAULTS = {
    "y = x, and a dropped term of dx": (
        [
            (SLIDING, "formula.normalised(middle[c], formula.s(squares.of[c]))", "middle[c]"),
            (FORMULA, "-2 * beta * x", "0"),
        ],
        [f"{SHAPE} -m within", f"{SHAPE} -m cross"],
    ),
    "an even window on the wrong side": (
        [(SLIDING, "across<RIGHT, LEFT>", "across<LEFT, RIGHT>")],
        [f"{SHAPE} -N 6 -F 2"],
    ),
}


def reference(torch, problem, t):
    y = _by_torch(torch, problem, x := t["x"].requires_grad_())
    return {"dx": torch.autograd.grad(y, x, t["dy"])[0]} if problem.backward else {"y": y}


# Long only along the axes over which the window slides.
_MANNERS = [f"-c 19 -H 5 -W 7 -m cross {flags}" for flags in ("-N 4 -A 0.01 -B 1.25 -K 2", "-N 41 -K 0")]
_MANNERS += [f"-c 3 -H 11 -W 21 -m within -N {window}" for window in (2, 20)]

CASES = Cases(
    small=["-n 2 -c 3 -H 7 -W 7"],
    compared=[f"lrn -n 2 {manner} -F {direction}" for manner in _MANNERS for direction in (1, 2)],
    reference=reference,
    tolerance=lambda problem, largest: (1e-5, 1e-6 * largest),
    faults=_FAULTS,
    invalid={
        "lrn -m 2": "within",
        "lrn -N 0": "from 1",
        "lrn -K -1": "at least 0",
        "lrn -K 0 -A 0": "above 0",
        "lrn -A -1": "above 0",
        "lrn -n 1 -c 1 -H 9 -W 9 -N 1 -B 8 -K 0 -F 1": "too large to be computed in fp32",
    },
    logged={"lrn -A 0.0001 -B 0.75 -F 2 -H 4 -K 2 -N 5 -W 4 -c 6 -m 1 -n 2": r"lrn .*-m cross.*"},
    random_lines=_LINES,
    realistic=[
        "lrnfp16 -n 128 -c 96 -H 55 -W 55 -F 2 --solver sliding",
        "lrn -n 8 -c 64 -H 56 -W 56 -N 21 -F 2 --solver direct",
    ],
    mutated=["-n 3 -c 8 -H 10 -W 10 -N 3 -m cross"],
    immune=["saturation", "clamp at 1000"],
    through_miopen=["-n 2 -c 48 -H 5 -W 5 -m cross", "-n 1 -c 2 -H 20 -W 20 -N 4 -F 1"],
)
