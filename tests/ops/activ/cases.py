from hypothesis import strategies as st

from tests.support.cases import Cases
from tests.support.lines import by_problem

SHAPE = "-n 3 -c 5 -H 17 -W 19"
_FORMULAS = {
    "-m 0": lambda torch, x: x * 1,
    "-m 1": lambda torch, x: torch.sigmoid(x),
    "-m 2 -A 0.75 -B -1.5": lambda torch, x: -1.5 * torch.tanh(0.75 * x),
    "-m 3": lambda torch, x: torch.relu(x),
    "-m 4": lambda torch, x: torch.nn.functional.softplus(x),
    "-m 5": lambda torch, x: torch.where(x > 0, x, -x),
    "-m 6 -A 0.5 -B -1.5 -G 2.5": lambda torch, x: torch.relu(0.5 - 1.5 * x) ** 2.5,
    "-m 7 -A 6": lambda torch, x: torch.nn.functional.relu6(x),
    "-m 8 -A 0.25": lambda torch, x: torch.nn.functional.leaky_relu(x, 0.25),
    "-m 9 -A 1.5": lambda torch, x: torch.nn.functional.elu(x, 1.5),
    "-m 10 -A -1 -B 2": lambda torch, x: torch.where(x > -1, x.clamp(max=2), -1),
}
_COMPARED = {f"activ {SHAPE} {flags}": formula for flags, formula in _FORMULAS.items()}
_MEANINGS = by_problem(_COMPARED)
_ACTIVATIONS = "lib/include/activation.h"
LAST_ELEMENT_LEFT_OUT = ("lib/elementwise/share.h", "index < count;", "index + 1 < count;")
FACTORS = st.floats(-4, 4, width=32, allow_subnormal=False).map(lambda value: round(value, 3))


def reference(torch, problem, t):
    y = _MEANINGS[problem](torch, x := t["x"].requires_grad_())
    return {"y": y, "dx": torch.autograd.grad(y, x, t["dy"])[0]} if problem.backward else {"y": y}


CASES = Cases(
    small=[SHAPE],
    compared=list(_COMPARED),
    reference=reference,
    tolerance=lambda problem, largest: (1e-5, 1e-6),
    faults={
        "a softplus that overflows, and a slope of 1 at 0": (
            [
                (_ACTIVATIONS, "return e < 0x1p-7f ?", "return v > 0 ? log(1 + exp(v)) : e < 0x1p-7f ?"),
                (_ACTIVATIONS, "case RELU: return v > 0;", "case RELU: return v >= 0;"),
            ],
            [f"{SHAPE} -m 4 -F 1", f"{SHAPE} -F 2"],
        )
    },
    invalid={"activ -m 11": "from 0 to 10", "activ -H 0": "at least 1", "activ -m 6 -G 100 -F 1": "too large"},
    logged={"activ -n 3 -c 7 -H 6 -W 6 -m 8 --forw 1 -A 0.25 -B 0 -G 0": "activ -n 3 -c 7 -H 6 -W 6 -m 8 -A 0.25 -F 1"},
    random_lines=st.builds(
        "activ -n 1 -c 1 -H 1 -W {} -m {} -A {} -B {} -G {}".format,
        st.integers(1, 5000),
        st.integers(0, 10),
        *[FACTORS] * 3,
    ),
    examples=15,
    realistic=["activfp16 -n 128 -c 256 -H 56 -W 56 -m 2 -F 2"],
    mutated=["-n 3 -c 8 -H 10 -W 10 -m 8 -A 0.3"],
    immune=["saturation"],
    through_miopen=[
        "-n 2 -c 3 -H 8 -W 8 -m 2 -A 0.5 -B 2",
        "-n 2 -c 3 -H 8 -W 8 -m 4 -F 2",
        "-n 2 -c 3 -H 8 -W 8 -m 7 -F 2",
    ],
)
