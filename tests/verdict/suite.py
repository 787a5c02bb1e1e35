"""The mutation suite: every kind of mistake in every op, pass and type that can have it."""

from typing import NamedTuple

from tests.support.cases import OPS
from tests.support.lines import problems_of
from tests.verdict.mutants import MISTAKES

SUFFIXES = {"fp32": "", "fp16": "fp16", "bf16": "bfp16"}
_SHAPE = "-n 3 -c 8 -H 10 -W 10"
PROBLEMS = {
    "activ": [f"{_SHAPE} -m 8 -A 0.3"],
    "addlayernorm": ["--input 12x200 -o 1 -m 3"],
    "bnorm": [f"{_SHAPE} -m 1 -F 1 -s 1", f"{_SHAPE} -m 1 -F 0 -b 1 -s 1"],
    "CBAInfer": [f"{_SHAPE} -k 8 -y 3 -x 3 -p 1 -q 1 -J 4 -m 3"],
    "conv": [f"{_SHAPE} -k 8 -p 1 -q 1"],
    "dropout": ["-d 24,100 -p 0.3 -e 1"],
    "gemm": ["-m 40 -n 40 -k 50"],
    "groupnorm": [f"{_SHAPE} -D 0 -g 4 -m 1"],
    "layernorm": ["--input 12x200 -o 1 -m 1"],
    "lrn": [f"{_SHAPE} -N 3 -m cross"],
    "pool": [f"--input 3x8x10x10 -y 3 -x 3 -p 1 -q 1 -v 1 -u 1 -m {mode}" for mode in ("avg", "max -F 1")],
    "reduce": ["-D 1200,6 -R 1 -O 0"],
    "softmax": ["-n 12 -c 200 -H 1 -W 1"],
    "t5layernorm": ["--input 12x200 -m 5"],
    "tensorop": [f"{_SHAPE} -o 3"],
}

_OWN = """
    import random
    import numpy as np
    from tests.verdict.mutants import Mistake, Mutant

    def reads(run):
        {reads}

    def stores(run):
        y = run.results[run.result].reshape(run.tensor(run.result).shape)
        {stores}

    class Own(Mutant):
        op, mistake = {op!r}, Mistake(None, reads, stores)

        def plan(self, problem, device):
            return type(plan := super().plan(problem, device))(call=plan.call, allow={allow!r})
"""


class Mutation(NamedTuple):
    problem: object
    mistake: str | None

    def line(self, folder):
        """Writes its solver file."""
        op, name = self.problem.op, (self.mistake or "none").replace(" ", "_")
        path = folder / f"{op}_{name}.py"
        mistake = f"mutants.MISTAKES[{self.mistake!r}]" if self.mistake else "mutants.NONE"
        path.write_text(
            f"from tests.verdict import mutants\nclass Own(mutants.Mutant):\n    op, mistake = {op!r}, {mistake}\n"
        )
        return f"{self.problem.command} --solver {path}"


def own(mdriver, line, reads="pass", stores="pass", allow=(), name="own.py"):
    """The line with a mutant whose mistake is in these two statements."""
    mdriver.write(name, _OWN.format(op=problems_of(line.split()[0])[0].op, reads=reads, stores=stores, allow=allow))
    return f"{line} -i 1 --solver {name}"


def problems(op, type_name):
    return [one for flags in PROBLEMS[op] for one in problems_of(f"{op}{SUFFIXES[type_name]} {flags}")]


def mutations(op, type_name):
    return [
        Mutation(problem, name)
        for problem in problems(op, type_name)
        for name, mistake in MISTAKES.items()
        if type_name in [dtype.name for dtype in mistake.types] and mistake.applies(problem)
    ]


def every_mutation():
    return [one for op in OPS for type_name in SUFFIXES for one in mutations(op.name, type_name)]
