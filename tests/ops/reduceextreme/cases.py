from hypothesis import strategies as st

from mdriver.ops.lib.descriptor import joined
from tests.support.cases import Cases, timed
from tests.support.lines import config_lines
from tests.support.shapes import axes, shapes, suffixes

LINES = config_lines("reduceextreme.txt")


@st.composite
def random_lines(draw):
    shape = draw(shapes())
    return f"reduceextreme{draw(suffixes)} -X {joined(shape)} -R {draw(axes(shape))} -O {draw(st.integers(1, 4))}"


def reference(torch, problem, t):
    mode = int(problem.command.partition("-O ")[2][0])
    y, indices = (torch.min if mode in (1, 3) else torch.max)(t["x"], *problem.axes)
    assert ("y" in t) == (mode > 2) and t["indices"].shape == (y.shape or (1,))
    return {"y": y, "indices": indices}


CASES = Cases(
    small=["-X 21x5x40 -O 1", "-X 21x5x40 -O 4"],
    compared=LINES[:2],
    further=LINES[2:],
    reference=reference,
    tolerance=lambda problem, largest: (0, 0),
    faults={
        "the last of equal values": (
            [("reduce/partial.h", "other.position < position", "other.position > position")],
            ["-X 100x4096 -R 1 -O 1"],
        )
    },
    invalid={
        "reduceextreme -R 3": "-R (--DimToReduce) is 3",
        "reduceextreme -O 0": "-O (--ReduceExtremeOp) must be from 1 to 4",
        "reduceextreme -X 2147483648": "int32",
        "reduceextreme -F 2": "no backward pass",
    },
    logged={"reduceextremefp32 -input 16x8x32 -F 1 -R 0 -O 3": "reduceextreme -X 16x8x32 -R 0 -O 3 -F 1"},
    random_lines=random_lines(),
    more_examples=8,
    realistic=["reduceextremefp16 -X 2048x50257 -R 1 -O 2"],
    mutated=["-X 1200x6 -R 1 -O 4"],
    immune=["saturation"],
    through_miopen=["-X 16x8x32 -O 3", "-X 16x8x32 -R 1 -O 2"],
    printed={
        "reduceextreme -input 21x5x40 -O 4": [
            *timed("Forward ReduceExtreme"),
            "Forward ReduceExtreme Verifies on CPU (0 < 1.5e-06)",
            "Forward ReduceExtreme Incide Verifies on CPU and GPU",
        ],
        "reduceextreme -X 21x5x40": [
            *timed("Forward ReduceExtreme"),
            "Forward ReduceExtreme Incide Verifies on CPU and GPU",
        ],
    },
)
