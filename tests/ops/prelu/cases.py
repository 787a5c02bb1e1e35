from hypothesis import strategies as st

from mdriver.ops.lib.descriptor import joined
from tests.support.cases import Cases, timed, usual_tolerance
from tests.support.lines import config_lines
from tests.support.shapes import shapes, suffixes

LINES = config_lines("prelu.txt")


@st.composite
def random_lines(draw):
    shape = draw(shapes())
    return f"prelu{draw(suffixes)} -D {joined(shape)} -P {draw(st.sampled_from([*shape[1:2], 1]))} -F 0"


def reference(torch, problem, t):
    y = torch.nn.functional.prelu(x := t["x"].requires_grad_(), w := t["w"].requires_grad_())
    return (
        dict(zip(("dx", "dw"), torch.autograd.grad(y, (x, w), t["dy"]), strict=True)) if problem.backward else {"y": y}
    )


CASES = Cases(
    small=["-D 64x5x7x3 -P 5 -F 0", "-D 3x1001 -F 2"],
    compared=LINES[:2],
    further=LINES[2:],
    reference=reference,
    tolerance=usual_tolerance,
    faults={
        "a slope that changes late, and one lost term of dw": (
            [
                ("prelu/formula.h", "position + i < INNER", "position + i <= INNER"),
                (
                    "prelu/stream.hip",
                    "formula(Share<1, 1>{peeled});",
                    "{ const float before = dw; formula(Share<1, 1>{peeled}); dw = before; }",
                ),
            ],
            ["-D 64x5x7x3 -P 5 -F 0", "-D 100001 -F 2"],
        )
    },
    invalid={
        "prelu -P 3": ("-P (--NumParameters)", "second axis"),
        "prelu -D 4 -P 4": "-P",
        "prelu -P 0": "at least 1",
        "prelu --weight {x}": "--weight",
    },
    logged={
        "prelufp32 --input {4,8,16} --weight {8} -F 2": "prelu -D 4x8x16 -P 8 -F 2",
        "prelufp16 --input {4,8} --weight {1} -F 2": "prelufp16 -D 4x8 -P 1 -F 2",
    },
    random_lines=random_lines(),
    more_examples=8,
    realistic=["prelufp16 -D 256x64x111x111 -P 64 -F 0", "prelubfp16 -D 2048x512x7x7 -P 512 -F 2"],
    mutated=["-D 6x8x10x10 -P 8 -F 0"],
    through_miopen=["-D 4x8x16 -F 2", "-D 4x8x160 -P 8 -F 2"],
    printed={
        "prelufp32 --input {4,8,16} --weight {8} -F 0": [
            *timed("Forward PReLU"),
            "Forward PReLU Verifies OK on CPU reference ({} < 1.5e-06)",
            *timed("Backward PReLU"),
            *(
                f"Backward PReLU {name} Gradient Verifies OK on CPU reference ({{}} < {{}})"
                for name in ("Input", "Weight")
            ),
        ]
    },
    other_defaults={"verify": "1"},
)
