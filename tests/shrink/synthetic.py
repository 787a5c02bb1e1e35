"""The search on an op's real flags, with a predicate in place of a kernel."""

import math
import shlex
from dataclasses import dataclass, field, replace

from mdriver.base.status import Status
from mdriver.commands.lib.request import read_request
from mdriver.harness.record import Damage, Record
from mdriver.ops import op_named
from mdriver.shrink.failure import Failure
from mdriver.shrink.line import Line
from mdriver.shrink.search import Search
from mdriver.shrink.space import Space
from tests.support.lines import problems_of

_FAILED = Record("", status=Status.FAILED, damage=[Damage("y", "buffer overrun")])


def problem_at(command, pass_name):
    (problem,) = (one for one in read_request(shlex.split(command)).problems if one.pass_name == pass_name)
    return problem


@dataclass
class Outcome:
    command: str = ""
    problem: object = None
    findings: list = field(default_factory=list)
    ran: list = field(default_factory=list)  # problems


def shrink(command, fails, supported=lambda problem: True):
    """Of the command's last pass."""
    start, outcome = problems_of(command)[-1], Outcome()

    class Trials:
        def run(self, line):
            if not supported(problem := problem_at(text := shlex.join(line.words), start.pass_name)):
                return Record("", status=Status.UNSUPPORTED)
            outcome.ran.append(problem)
            return replace(_FAILED, reproduce=text) if fails(problem) else Record("", status=Status.PASSED)

        def renew(self):
            pass

    line = Line.of(start.command.split())
    space = Space(op_named(start.op), line, start.pass_name, {})
    search = Search(line, line, Failure.of(_FAILED), space, Trials(), math.inf, lambda: None)
    search.run()
    outcome.command, outcome.findings = search.command, list(search.findings())
    outcome.problem = search.command and problem_at(search.command, start.pass_name)
    return outcome


def elements(problem):
    return max(tensor.extent for tensor in problem.tensors)
