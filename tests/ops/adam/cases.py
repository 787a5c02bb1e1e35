from hypothesis import strategies as st

from tests.support.cases import Cases, timed, usual_tolerance
from tests.support.lines import config_lines
from tests.support.shapes import choices, suffixes

LINES = config_lines("adam.txt")
LOGGED = "ampadamwfp16 -d 64x32 -l 0.001 -1 0.9 -2 0.999 -e 1e-08 -W 0.01 -a 1 -m 0"

ADAM = "adam/adam.hip"
IMMUNE = ["saturation", "wrong timed calls"]  # w does not overflow, and the timed calls build on each other
NUMBERS = {"-l": (1e-3, 0.3, 1e-6), "-1": (0.9, 0, 0.5), "-2": (0.999, 0.95, 0), "-e": (1e-8, 0.1), "-W": (0, 0.01, 2)}
NUMBERS |= {"-s": (65536, 1, 1000), "-f": (0, 0, 0, 1), "--step": (1, 2, 10, 100000)}


def random_lines(names, own):
    flags = choices(NUMBERS | own)
    return st.builds("{}{} -d {} {}".format, st.sampled_from(names), suffixes, st.integers(1, 5000), flags)


def unscaled(problem, t):
    return t["dw"] / problem.scale


def reference(torch, problem, t):
    if problem.found_inf:
        return {name: t[f"old_{name}"] for name in problem.state}
    w, kind = t["old_w"].clone(), torch.optim.AdamW if "adamw" in problem.base_arg else torch.optim.Adam
    settings = {name: getattr(problem, name) for name in ("lr", "eps", "weight_decay", "amsgrad", "maximize")}
    optimiser, w.grad = kind([w], betas=(problem.beta1, problem.beta2), **settings), unscaled(problem, t)
    names = {"m": "exp_avg", "v": "exp_avg_sq", "vmax": "max_exp_avg_sq"}
    state = {name: t[f"old_{name}"].clone() for name in names if name in t}
    optimiser.state[w] = {"step": torch.tensor(problem.step - 1.0), **{names[name]: state[name] for name in state}}
    optimiser.step()
    return {"w": w, **state}


CASES = Cases(
    small=["-d 30x101 -W 0.1"],
    compared=LINES[:2],
    further=LINES[2:],
    reference=reference,
    tolerance=usual_tolerance,
    faults={
        "an unchanged parameter": (
            [(ADAM, "u.keep * ws[i] - u.step_size *", "ws[i] - 0 *")],
            ["-d 999 -a 1 --step 10"],
        ),
    },
    invalid={
        "adam -1 1": ("-1 (--beta1)", "below 1"),
        "adam -2 -0.5": "-2 (--beta2)",
        "adam -l -0.1": "-l (--lr)",
        "adam -e x": "-e",
        "adam -W -0.1": "-W",
        "ampadam -s 0": "-s (--scale)",
        "adam --step 0": "--step",
        "adam -F 2": "no backward pass",
    },
    logged={LOGGED: f"{LOGGED} -s 65536 -f 0 --step 1 -F 1"},
    random_lines=random_lines(["adam", "adamw", "ampadam", "ampadamw"], {"-a": (0, 1), "-m": (0, 1)}),
    more_examples=8,
    realistic=["adambfp16 -d 32000x4096 -W 0.1 -a 1", "ampadamw -d 14336x4096 -W 0.1"],
    mutated=["-d 3000 -a 1 -W 0.1"],
    immune=IMMUNE,
    through_miopen=["-d 999 -a 1 -W 0.1 -m 1"],
    printed={"adamw -d 64x32": [*timed("Forward Adam"), "Forward Adam Verifies OK on single-threaded CPU reference"]},
    sized_for_the_device=False,
)
