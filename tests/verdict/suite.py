"""The mutation suite: every kind of mistake in every op, pass and type that can have it."""

from typing import NamedTuple

from mdriver.ops import op_named
from tests.support.cases import OPS, cases_of
from tests.support.lines import problems_of
from tests.verdict.mutants import MISTAKES

SUFFIXES = {"fp32": "", "fp16": "fp16", "bf16": "bfp16"}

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
    return [
        one for flags in cases_of(op_named(op)).mutated for one in problems_of(f"{op}{SUFFIXES[type_name]} {flags}")
    ]


def types_of(op):
    return [name for name, suffix in SUFFIXES.items() if op.name + suffix in op.base_args]


def mutations(op, type_name):
    return [
        Mutation(problem, name)
        for problem in problems(op, type_name)
        for name, mistake in MISTAKES.items()
        if type_name in [dtype.name for dtype in mistake.types] and mistake.applies(problem)
        if name not in cases_of(op_named(op)).immune
    ]


def every_mutation():
    return [one for op in OPS for type_name in types_of(op) for one in mutations(op.name, type_name)]
