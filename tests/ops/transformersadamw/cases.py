import math

from tests.ops.adam.cases import ADAM, IMMUNE, random_lines, unscaled
from tests.support.cases import Cases, timed, usual_tolerance
from tests.support.lines import config_lines

LINES = config_lines("transformersadamw.txt")
LOGGED = "transformersampadamw -d 64x32 -l 0.001 -1 0.9 -2 0.999 -e 1e-06 -W 0 -c 0"


def reference(torch, problem, t):
    """transformers has dropped its AdamW, so this takes its steps with PyTorch's operators."""
    w, m, v = (t[f"old_{name}"].clone() for name in "wmv")
    if not problem.found_inf:
        m.lerp_(gradient := unscaled(problem, t), 1 - problem.beta1)
        v.lerp_(gradient.square(), 1 - problem.beta2)
        correction = math.sqrt(1 - problem.beta2**problem.step) / (1 - problem.beta1**problem.step)
        w.addcdiv_(m, v.sqrt() + problem.eps, value=-problem.lr * (correction if problem.correct_bias else 1))
        w.add_(w, alpha=-problem.lr * problem.weight_decay)
    return {"w": w, "m": m, "v": v}


CASES = Cases(
    small=["-d 30x101 -W 0.1"],
    compared=LINES[:2],
    further=LINES[2:],
    reference=reference,
    tolerance=usual_tolerance,
    faults={
        "the decay ahead of the update": ([(ADAM, "- u.step_size *", "- u.step_size / u.keep *")], ["-d 999 -W 0.01"])
    },
    invalid={"transformersadamw -2 1": "-2 (--beta2)", "transformersadamw -a 1": "unknown flag -a"},
    logged={LOGGED: f"{LOGGED} -s 65536 -f 0 --step 1 -F 1"},
    random_lines=random_lines(["transformersadamw", "transformersampadamw"], {"-c": (1, 0)}),
    more_examples=5,
    realistic=["transformersadamwfp16 -d 4096x16384 -W 0.01"],
    mutated=["-d 3000 -W 0.1"],
    immune=IMMUNE,
    through_miopen=["-d 999 -W 0.1"],
    printed={
        "transformersadamw -d 64x32 -M 1": [
            *timed("Forward Adam"),
            "Forward Transformers Adam Verifies OK on multi-threaded CPU reference",
        ]
    },
    sized_for_the_device=False,
)
