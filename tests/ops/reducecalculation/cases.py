from hypothesis import strategies as st

from mdriver.ops.lib.descriptor import joined
from tests.support.cases import Cases, timed
from tests.support.lines import config_lines
from tests.support.shapes import axes, choices, shapes, suffixes

LINES = config_lines("reducecalculation.txt")


@st.composite
def random_lines(draw):
    shape, flags = draw(shapes()), draw(choices({"-O": (2, 1), "-N": (0, 1)}))
    return f"reducecalculation{draw(suffixes)} -X {joined(shape)} -R {draw(axes(shape))} {flags}"


def reference(torch, problem, t):
    y = (torch.prod if "-O 1" in problem.command else torch.sum)(t["x"], *problem.axes)
    assert t["y"].shape == (y.shape or (1,)) and y.any()
    return {"y": y}


CASES = Cases(
    small=["-X 6x5x40 -N 1"],
    compared=LINES[:2],
    further=LINES[2:],
    reference=reference,
    tolerance=lambda problem, largest: (problem.dtype.epsilon, 2e-6 * problem.terms**0.5),
    faults={
        "a product that starts at 0, and a NaN that is kept": (
            [
                ("reduce/partial.h", "return OPERATION == PRODUCT;", "return 0;"),
                ("reduce/partial.h", "x == x ? x : 0", "x"),
            ],
            ["-X 6x5x40 -O 1", "-X 6x5x40 -N 1"],
        )
    },
    invalid={
        "reducecalculation -R 3": "-R (--DimToReduce) is 3",
        "reducecalculation -X 9": "is 1 by default",
        "reducecalculation -O 3": "-O (--ReduceCalculationOp) must be 1 or 2",
        "reducecalculation -F 2": "no backward pass",
    },
    logged={"reducecalculationfp16 -F 1 -n 1 -R 3 -O 2": "reducecalculationfp16 -X 1x256x4x8732 -R 3 -O 2 -N 1 -F 1"},
    random_lines=random_lines(),
    more_examples=8,
    realistic=["reducecalculationbfp16 -X 2048x50257 -R 1 -N 1"],
    mutated=["-X 1200x6"],
    through_miopen=["-X 16x8x32 -R 0 -N 1"],
    printed={
        "reducecalculationfp32 -X 16x8x32 -n 1": [
            *timed("Forward Reduce Calculation"),
            "Forward Reduce Calculation Verifies OK on CPU reference ({} < 1.5e-06)",
        ]
    },
)
