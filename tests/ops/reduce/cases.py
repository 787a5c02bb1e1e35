from hypothesis import strategies as st

from mdriver.ops.lib.reduction import Operation
from tests.support.cases import Cases
from tests.support.lines import config_lines
from tests.support.shapes import shapes

KERNEL, PARTIAL = "reduce/reduce.hip", "reduce/partial.h"
SUFFIXES = ("", "fp16", "bfp16", "fp64")
LINES = config_lines("reduce.txt")


@st.composite
def random_lines(draw, elements):
    shape = draw(shapes(elements, ranks=range(1, 7)))
    axes = draw(st.sets(st.sampled_from(range(len(shape))), min_size=1))
    flags = {"-O": range(8), "-I": (0, 1), "-N": (0, 1), "-C": (1, 6), "-A": (1, -0.7, 40), "-B": (0, 1.5)}
    words = [f"reduce{draw(st.sampled_from(SUFFIXES))} -D", ",".join(map(str, shape)), "-R", ",".join(map(str, axes))]
    return " ".join(words + [f"{flag} {draw(st.sampled_from(values))}" for flag, values in flags.items()])


def reference(torch, problem, t):
    kept = [axis for axis in range(len(problem.shape)) if axis not in problem.axes]
    x = t["x"].permute(*kept, *problem.axes).reshape(problem.results, -1)
    value, positions = {
        Operation.SUM: lambda: (x.sum(1), None),
        Operation.PRODUCT: lambda: (x.prod(1), None),
        Operation.MIN: lambda: x.min(1),
        Operation.MAX: lambda: x.max(1),
        Operation.MAX_ABS: lambda: x.abs().max(1),
        Operation.MEAN: lambda: (x.mean(1), None),
        Operation.NORM1: lambda: (x.norm(1, 1), None),
        Operation.NORM2: lambda: (x.norm(2, 1), None),
    }[problem.operation]()
    exact = problem.alpha * value + problem.beta * t.get("old_y", torch.zeros(1)).ravel()
    assert exact.any() and t["y"].shape == tuple(1 if a in problem.axes else n for a, n in enumerate(problem.shape))
    if problem.operation is Operation.PRODUCT:
        assert 2**-12 < exact.abs().min() <= exact.abs().max() < 2**12
    return {"y": exact, "indices": positions}


CASES = Cases(
    small=["-D 6,5,40 -R 0,2 -O 3 -I 1", "-D 6,5,40 -R 1"],
    compared=LINES[:8],
    reference=reference,
    tolerance=lambda problem, largest: (problem.dtype.epsilon, 200 * problem.accumulator.epsilon * largest),
    faults={
        "a lost first term, and the last of equal maxima": (
            [
                (
                    KERNEL,
                    "if (i < count) slots[",
                    "if (i < count && (SELECTS || position + i + thread_index() != 0)) slots[",
                ),
                (PARTIAL, "other.position < position", "other.position > position"),
            ],
            ["-D 1000000 -R 0", "-D 100,4096 -R 1 -O 3 -I 1"],
        )
    },
    invalid={
        "reduce -D 2,2,2,2,2,2,2": "at most 6",
        "reduce -D 4,5": "is 0,2 by default, and names axis 2",
        "reduce -R 0,4": "names axis 4",
        "reduce -R 1,1": "axis 1 twice",
        "reduce -R -1": "at least 0",
        "reduce -D 4,0,4": "at least 1",
        "reduce -D 4x4": "joined by commas",
        "reduce -O 8": "from 0 to 7",
        "reduce -C 2": "0 (fp16), 1 (fp32) or 6 (fp64)",
        "reduce -F 2": "no backward pass",
        "reduce -D 65536,65536 -R 0,1 -O 2 -I 1": "positions are int32",
        "reduce -d absent.bin": "cannot read absent.bin",
    },
    unsupported=dict.fromkeys(("reduceint", "reduceint8", "reducefp8", "reducebfp8"), "mdriver lacks"),
    logged={"reducefp64 -A 0 -B 0 -C 6 -D 4,5 -I 0 -N 0 -O 0 -R 1": r"reducefp64 (?!.*-A 0).*"},
    random_lines=random_lines(elements=10**5),
    realistic=["reducebfp16 -D 16384,4096 -R 0 --solver fold"],
    mutated=["-D 1200,6 -R 1 -O 0"],
    through_miopen=["-D 6,5,40 -R 0,2 -O 3 -I 1"],
)
