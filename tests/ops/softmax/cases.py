from hypothesis import strategies as st

from tests.support.cases import Cases

BACKWARD, BLEND = "softmax/backward.hip", "softmax/blend.h"


def rows(count, length):
    return f"-n {count} -c {length} -H 1 -W 1"


_LINES = st.builds(
    "softmax{} -n {} -c {} {} -a {} -m {} {}".format,
    st.sampled_from(["", "fp16", "bfp16"]),
    st.integers(1, 9),
    st.integers(1, 40) | st.integers(1, 1500),
    st.builds("-H {} -W {}".format, st.integers(1, 6), st.integers(1, 8)),
    st.integers(0, 2),
    st.integers(0, 1),
    st.sampled_from(["", "-L NHWC", "-A 0.001 -B -3", "-A 0 -B 1", "-A -300 -L NHWC", "--solver solo", "-J 1"]),
)
_FAULTS = {
    "no maximum, a dropped term of dx, and an ignored beta": (
        [
            ("lib/rows/merges.h", "return {math::max(a.of[0], b.of[0])};", "return {0};"),
            (BACKWARD, "y_at(at) * (dy_at(at) - sum)", "y_at(at) * dy_at(at)"),
            (BLEND, "math::fma(beta,", "math::fma(0,"),
        ],
        [f"{rows(1, 1000)} -F 1", f"{rows(4, 30000)} -F 2", f"{rows(4, 3072)} -a 0 -B 0.25 -F 1"],
    ),
    "the loose elements left out of a long sum": (
        [("lib/rows/rows.h", "if (place.has(pack)) partials", "if (place.has(pack) && pack < HELD) partials")],
        [f"{rows(4, 50257)} -F 1", f"{rows(4, 50257)} -F 2"],
    ),
}


def reference(torch, p, tensors):
    t = {name: values.flatten(1, 1 if p.over_channels else 3) for name, values in tensors.items()}
    function = torch.log_softmax if p.logarithmic else torch.softmax
    if p.backward:
        x = (t["y"] if p.logarithmic else t["y"].log()).clone().requires_grad_()
        torch.testing.assert_close(function(x, 1), t["y"], rtol=1e-5, atol=1e-6)  # so y is a softmax
        (result,) = torch.autograd.grad(function(x, 1), x, t["dy"])
    else:
        result = function(t["x"], 1)
        assert (t["x"].max() > 89) == (t["x"].amax(1).min() < -104) == (p.algorithm != 0)  # exp alone would fail
    return {p.output: p.alpha * result + (p.beta * t[f"old_{p.output}"] if p.beta else 0)}


_MANNERS = ["-a 0 -m 0 -L NHWC", "-a 1 -m 1", "-a 2 -m 1 -L NHWC -A -0.5 -B 2"]

CASES = Cases(
    small=["-n 8 -c 9 -H 3 -W 4"],
    compared=[f"softmax -n 8 -c 9 -H 3 -W 4 {manner} -F {direction}" for manner in _MANNERS for direction in (1, 2)],
    reference=reference,
    tolerance=lambda problem, largest: (2e-5, 1e-6 * largest),
    faults=_FAULTS,
    invalid={
        "softmax -a 3": "from 0 to 2",
        "softmax -m 2": "0 or 1",
        "softmax -L NCWH": "NCHW, NHWC",
        "softmax -c 0": "at least 1",
        "softmax -F 4": "0 to 3",
    },
    logged={"softmax -n 8 -c 9 -H 3 -W 4 -F 1 -a 1 -m 1 -A 1.000000 -B 0.000000": "softmax -n 8 -c 9 -H 3 -W 4 .*-F 1"},
    random_lines=_LINES,
    examples=10,
    realistic=[
        "softmaxfp16 -n 2048 -c 50257 -H 1 -W 1 -F 1 --solver team",
        "softmaxbfp16 -n 2 -c 4000 -H 64 -W 64 -F 2 --solver solo",
    ],
    mutated=["-n 12 -c 200 -H 1 -W 1"],
    immune=["saturation", "clamp at 1000"],
    through_miopen=[
        "-n 6 -c 10 -H 2 -W 2 -A 0.5 -B 2",
        "-n 2 -c 30000 -H 1 -W 1 -a 2 -F 1",
        "-n 3 -c 14 -H 1 -W 1 -m 0 -F 1",
    ],
)
