from hypothesis import strategies as st

from mdriver.ops.lib.descriptor import joined
from tests.support.cases import Cases, timed
from tests.support.lines import config_lines
from tests.support.shapes import axes, shapes, suffixes

LINES = config_lines("cat.txt")


@st.composite
def random_lines(draw):
    axis = draw(axes(shape := draw(shapes(elements=10000))))
    along = draw(st.lists(st.integers(1, shape[axis] + 8), min_size=2, max_size=8))
    inputs = (f"-{n} {joined((*shape[:axis], length, *shape[axis + 1 :]))}" for n, length in enumerate(along, start=1))
    return f"cat{draw(suffixes)} {' '.join(inputs)} -d {axis}"


def reference(torch, problem, t):
    return {"y": torch.cat([t[name] for name in sorted(t) if name != "y"], problem.axis)}


CASES = Cases(
    small=["-1 9x5x7 -2 9x2x7 -3 9x90x7 -d 1", "-1 3x5x7 -2 3x2x7 -3 3x300x7 -d 1"],
    compared=LINES[:3],
    further=LINES[3:],
    reference=reference,
    tolerance=lambda problem, largest: (0, 0),
    faults={
        "a late seam": ([("cat/cat.hip", "column >= start", "column > start")], ["-1 3x5x7 -2 3x300x7 -d 1"]),
        "no ragged end": ([("cat/staged.hip", "at < count", "false")], ["-1 9x5x7 -2 9x2x7 -3 9x90x7 -d 1"]),
    },
    invalid={
        "cat -d 5": "-d (--dim) is 5",
        "cat -1 4x8 -2 4x9": ("-2 (--input2) is 4x9", "only along axis 0"),
        "cat -1 4x8 -3 4x8x1 -d 1": "-3 (--input3)",
        "cat --input1= --input2=": "nothing to join",
        "cat -F 2": "no backward pass",
    },
    logged={
        "catf16 -dims 2,32,8 -F 1": "catbfp16 -1 2x32x8 -2 2x32x8 -d 0 -F 1",
        "catfp32 -dims 5 -F 1": "cat -1 5 -2 5 -d 0 -F 1",
    },
    random_lines=random_lines(),
    more_examples=8,
    large_default=True,
    realistic=[
        "catfp16 -1 50x9 -2 50x11 -3 50x1 -4 50x13 -5 50x17 -6 50x3 -7 50x5 -8 50x7 -d 1",
        "catfp16 -1 5000x9 -2 5000x1 -3 5000x3 -d 1",
        "catfp16 -1 5000x2033 -2 5000x9 -3 5000x5 -d 1",
        "catfp16 -d 1 " + " ".join(f"-{n} 65536x{31 * n}" for n in range(1, 9)),
        # Too long for `staged`: few inputs, many with a short one, and many long ones.
        "catfp16 -1 5000x2049 -2 5000x1 -3 5000x3 -d 1",
        "catfp16 -1 50x2049 -2 50x11 -3 50x1 -4 50x13 -5 50x17 -6 50x3 -7 50x5 -8 50x7 -d 1",
        "catfp16 -d 1 " + " ".join(f"-{n} 16384x{311 * n}" for n in range(1, 9)),
    ],
    mutated=["-1 8x40x7 -2 8x23x7 -d 1"],
    immune=["saturation"],
    through_miopen=["-1 8x128x512 -2 8x117x512 -d 1"],
    printed={
        "catfp16 -dims 4,8 -M 1": [*timed("Forward Cat"), "Forward Cat Verifies OK on multi-threaded CPU reference"]
    },
    sized_for_the_device=False,
)
