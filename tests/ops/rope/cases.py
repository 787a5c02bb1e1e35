from hypothesis import strategies as st

from mdriver.ops.lib.descriptor import joined
from tests.support.cases import Cases, timed, usual_tolerance
from tests.support.lines import config_lines
from tests.support.shapes import shapes, suffixes

LINES = config_lines("rope.txt")


@st.composite
def random_lines(draw):
    *others, pairs = draw(shapes(ranks=[4]))
    return f"rope{draw(suffixes)} -X {joined((*others, 2 * pairs))} -F 0"


def reference(torch, problem, t):
    """Each pair is a complex number, and its partner term that number times i."""
    x = t.get("x", torch.zeros(problem.shape, dtype=torch.float64)).requires_grad_()
    turned = torch.view_as_real(1j * torch.view_as_complex(x.unflatten(-1, (-1, 2)))).flatten(-2)
    y = x * t["cos"] + turned * t["sin"]
    return {"dx": torch.autograd.grad(y, x, t["dy"])[0]} if problem.backward else {"y": y}


CASES = Cases(
    small=["-X 9x3x7x6 -F 0"],
    compared=LINES[:2],
    further=LINES[2:],
    reference=reference,
    tolerance=usual_tolerance,
    faults={
        "the sine of the partner": (
            [
                ("rope/rope.hip", "xs[i ^ 1] * s[i]", "xs[i ^ 1] * s[i ^ 1]"),
                ("rope/rope.hip", "dys[i ^ 1] * s[i ^ 1]", "dys[i ^ 1] * s[i]"),
            ],
            ["-X 9x3x7x6 -F 0"],
        )
    },
    invalid={"rope -X 4x8x16": ("-X (--input)", "four axes"), "rope -X 2x3x4x5": ("-X (--input)", "even")},
    logged={
        "ropefp32 -input 2x8x4x16 -F 1": "rope -X 2x8x4x16 -F 1",
        "ropebfp16 -input 2x1x4x6 -F 1": "ropebfp16 -X 2x1x4x6 -F 1",
    },
    random_lines=random_lines(),
    more_examples=8,
    realistic=["ropebfp16 -X 8x32x2048x128", "ropefp16 -X 128x15x333x66 -F 2"],
    mutated=["-X 6x4x10x20 -F 0"],
    through_miopen=["-X 4x8x4x16 -F 0"],
    printed={
        "ropefp32 -input 2x8x4x16 -F 0": [
            line
            for d in ("Forward", "Backward")
            for line in (*timed(f"{d} RoPE"), f"{d} RoPE Verifies OK on CPU reference ({{}} < {{}})")
        ]
    },
    sized_for_the_device=False,
)
