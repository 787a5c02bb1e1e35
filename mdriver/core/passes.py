"""What the other passes of a problem have, by which a name that is meant for one of them is told from a typo."""

import contextlib

from mdriver.base.errors import MdriverError
from mdriver.core.op import Op
from mdriver.core.problem import Problem


def related_passes(op: Op, problem: Problem) -> list[Problem]:
    """The problem itself, and those that its command has with other flags for the pass."""
    base_arg, *words = problem.command.split()
    found = [problem]
    for one in op.passes:
        tokens = [*words, *(one.selected_by or one.added_by).split()]
        with contextlib.suppress(MdriverError):
            found += op.parse(base_arg, op.flags.read(tokens, {})[0]).problems
    return found
