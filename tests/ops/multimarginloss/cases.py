from hypothesis import strategies as st

from mdriver.ops.lib.descriptor import joined
from tests.support.cases import Cases, timed, usual_tolerance
from tests.support.lines import config_lines
from tests.support.shapes import choices, shapes, suffixes

LINES = config_lines("multimarginloss.txt")


def random_lines():
    flags = choices({"-R": ("none", "sum", "mean"), "-C": (1, 0), "-p": (1, 2), "-m": (1, 0.3, 0, -0.5, 20)})
    return st.builds("multimarginloss{} -D {} {}".format, suffixes, shapes(ranks=[2]).map(joined), flags)


def reference(torch, problem, t):
    settings = {"p": problem.p, "margin": problem.margin, "weight": t["w"], "reduction": problem.reduction}
    return {"y": torch.nn.functional.multi_margin_loss(t["x"], t["t"].long(), **settings)}


CASES = Cases(
    small=["-D 41x133", "-D 300x10 -p 2 -R mean -C 0"],
    compared=LINES[:2],
    further=LINES[2:],
    reference=reference,
    tolerance=usual_tolerance,
    faults={
        "a lost last class": (
            [
                (
                    "multimarginloss/multimarginloss.hip",
                    "target - column != j",
                    "target - column != j && column + j != CLASSES - 1",
                )
            ],
            ["-D 2x50001", "-D 30x1001 -R mean"],
        ),
        "a weight without its sign": (
            [("multimarginloss/multimarginloss.hip", "return weight * sum", "return math::abs(weight) * sum")],
            ["-D 41x133"],
        ),
    },
    invalid={
        "multimarginloss -D 4x5x6": ("-D (--dim)", "two axes"),
        "multimarginloss -p 3": "-p (--p) must be 1 or 2",
        "multimarginloss -m x": "-m (--margin)",
        "multimarginloss -R max": "-R",
        "multimarginloss -F 2": "no backward pass",
    },
    logged={"multimarginloss -D 22x12 -F 1": "multimarginloss -D 22x12 -C 1 -R none -p 1 -m 0.773588 -F 1"},
    random_lines=random_lines(),
    more_examples=8,
    realistic=["multimarginlossbfp16 -D 2048x50257 -R sum -p 2", "multimarginlossfp16 -D 8388608x10"],
    mutated=["-D 1200x8"],
    through_miopen=["-D 22x12", "-D 220x12 -R mean -p 2 -C 0"],
    printed={
        "multimarginloss -F 0": [
            *timed("Forward MultiMarginLoss"),
            "Forward MultiMarginLoss Verifies OK on CPU reference ({} < {})",
        ]
    },
)
