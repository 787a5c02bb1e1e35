from hypothesis import strategies as st

from mdriver.ops.lib.descriptor import joined
from tests.support.cases import Cases, timed, usual_tolerance
from tests.support.lines import config_lines
from tests.support.shapes import axes, shapes, suffixes

LINES = config_lines("glu.txt")


@st.composite
def random_lines(draw):
    axis = draw(axes(shape := draw(shapes())))
    shape[axis] *= 2
    return f"glu{draw(suffixes)} -D {joined(shape)} -R {axis} -F 0"


def reference(torch, problem, t):
    y = torch.nn.functional.glu(x := t["x"].requires_grad_(), problem.axis)
    return {"dx": torch.autograd.grad(y, x, t["dy"])[0]} if problem.backward else {"y": y}


CASES = Cases(
    small=["-D 26x10x33 -R 1 -F 0"],
    compared=LINES[:2],
    further=LINES[2:],
    reference=reference,
    tolerance=usual_tolerance,
    faults={
        "the halves exchanged, and a lost end": (
            [
                ("glu/glu.hip", "a[i] * math::logistic(b[i])", "b[i] * math::logistic(a[i])"),
                ("glu/stage.h", "at < end &&", "at + 1 < end &&"),
            ],
            ["-D 26x10x33 -R 1 -F 1", "-D 5x10x33 -R 1 -F 2"],
        )
    },
    invalid={
        "glu -R 2": "-R (--dim_to_split) is 2",
        "glu -R -1": "at least 0",
        "glu -D 7x8": ("is 0 by default", "odd"),
        "glu -D 4x0": "-D",
        "glu -F 4": "-F",
    },
    logged={"glufp16 -D 8x64 -R 1 -F 1": "glufp16 -D 8x64 -R 1 -F 1"},
    random_lines=random_lines(),
    more_examples=8,
    realistic=["glubfp16 -D 16384x5462 -R 1 -F 0"],
    mutated=["-D 6x20x40 -R 1 -F 0"],
    immune=["saturation"],
    through_miopen=["-D 8x333 -F 0"],
    printed={
        "glu -D 8x64 -F 0": [
            line
            for d in ("Forward", "Backward")
            for line in (*timed(f"{d} GLU"), f"{d} GLU Verifies OK on CPU reference ({{}} < {{}})")
        ]
    },
    sized_for_the_device=False,
)
