from hypothesis import strategies as st

from mdriver.ops.lib.descriptor import joined
from tests.support.cases import Cases, timed, usual_tolerance
from tests.support.lines import config_lines
from tests.support.shapes import choices, shapes, suffixes

LINES = config_lines("softmarginloss.txt")


def random_lines():
    flags = choices({"-R": ("none", "sum", "mean"), "-C": (1, 0)})
    return st.builds("softmarginloss{} -D {} {} -F 0".format, suffixes, shapes().map(joined), flags)


def reference(torch, problem, t):
    x, loss = t["x"].requires_grad_(), torch.nn.functional.soft_margin_loss
    assert set(t["t"].unique().tolist()) <= {-1, 1}
    y = loss(x, t["t"], reduction=problem.reduction)
    # dy has the shape of x under every reduction.
    return {"dx": torch.autograd.grad(y.sum(), x)[0] * t["dy"]} if problem.backward else {"y": y}


CASES = Cases(
    small=["-D 30x101 -F 0", "-D 30x101 -R mean -C 0"],
    compared=LINES[:2],
    further=LINES[2:],
    reference=reference,
    tolerance=usual_tolerance,
    faults={
        "one lost term, and dy ignored": (
            [
                (
                    "softmarginloss/softmarginloss.hip",
                    "sum += share.sum(",
                    "if (share.first + 1 != count) sum += share.sum(",
                ),
                ("softmarginloss/softmarginloss.hip", "(factor * dys[i])", "factor"),
            ],
            ["-D 100001 -R mean -F 1", "-D 30x101 -F 2"],
        )
    },
    invalid={
        "softmarginloss -R max": ("-R (--reduce)", "none, sum, mean"),
        "softmarginloss -S 1x2": "-S (--stride) needs",
        "softmarginloss -D 4 -S 0": "-S",
        "softmarginloss -F 5": "-F",
    },
    logged={"softmarginloss -D 8x16 -F 1": "softmarginloss -D 8x16 -R none -F 1"},
    random_lines=random_lines(),
    more_examples=8,
    realistic=["softmarginlossfp16 -D 256x3x299x299 -C 0 -R mean -F 0"],
    mutated=["-D 30x160 -F 0"],
    immune=["saturation"],
    through_miopen=["-D 8x160 -F 0", "-D 8x160 -R mean -C 0 -F 0"],
    printed={
        "softmarginloss -F 0": [
            line
            for d in ("Forward", "Backward")
            for line in (
                *timed(f"{d} SoftMarginLoss"),
                f"{d} SoftMarginLoss Verifies OK on CPU reference ({{}} < {{}})",
            )
        ]
    },
)
