"""A command as it is handed to the driver, which has more ops and solvers than mdriver."""

import contextlib
import os
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mdriver.base.errors import MdriverError, UnsupportedError, UsageError
from mdriver.commands.lib import variables
from mdriver.commands.lib.input_files import check_input
from mdriver.commands.lib.options import VALUE_COUNTS, Options
from mdriver.commands.lib.request import Request, options_of_line
from mdriver.core import flags
from mdriver.core.environment import Environment
from mdriver.core.flags import Purpose, Values, check_pairs, last_value, pairs_of, separate_options
from mdriver.core.op import Op
from mdriver.core.problem import Parsed
from mdriver.harness.job import Checking, Data, Job, Timing
from mdriver.ops import find_op, unknown_base_arg

_FOR_OUR_KERNELS = (
    *("solver", "rms_limit", "probes", "allow", "strict", "deterministic"),
    *("load", "variant", "list_variants", "launch_times"),
    *("against", "peer", "floor", "cold", "no_hold", "dump", "in_process", "peer_search"),
)
_FOR_OUR_DEVICES = ("--backend", "--kernel-dir", "--clang")  # their variables do no harm
_OF_THE_MANNER = (Purpose.METHOD, Purpose.INPUT_FILE, Purpose.OUTPUT_FILE, Purpose.UNDECLARED)


@dataclass(frozen=True)
class DriverJob(Job):
    passed_on: tuple[str, ...] = ()  # the values of flags that only the driver gives their effect, for the manner
    names_passes: bool = False  # where it would else mean only those that the driver has


@dataclass(frozen=True)
class DriverRequest(Request):
    words: tuple[str, ...]

    @property
    def files(self) -> list[Path]:
        return [path.absolute() for job in self.jobs for path in job.data.files.values()]

    def spellings(self) -> Iterator[tuple[str, ...]]:
        """As it was given, and then as mdriver would give it: the driver refuses much of what its own library logs."""
        op, pairs = self.op, pairs_of(self.words[1:])
        # It would read a logged -input as -i, and run its default problem.
        if not (self.problems[0].pass_name and any(len(flag) > 2 and flag[1] != "-" for flag, _ in pairs)):
            yield self.words
        if not self.problems[0].pass_name:
            return
        others = [
            pair for pair in pairs if (flag := op.flags.by_token(pair[0])) and flag.purpose is not Purpose.PROBLEM
        ]
        others += [("-F", str(self.flags["forw"]))] if len(self.problems) > 1 else []
        commands = (text for one in self.problems for text in (one.command, *op.driver_form.spellings(one)))
        for words in dict.fromkeys((*text.split(), *(word for pair in others for word in pair)) for text in commands):
            with contextlib.suppress(MdriverError):
                if (
                    op.parse(words[0], op.flags.read(words[1:], {}, self.flags.environment)[0]).problems
                    == self.problems
                ):
                    yield words


@dataclass(frozen=True)
class ForeignProblem:
    """Of an op that mdriver lacks. Only the driver's text will tell its passes."""

    command: str
    op: str
    family: str
    pass_name = flops = None
    tensors = ()


def find_program(name: str) -> Path:
    if not name:  # as from a variable that is not set
        raise UsageError("--driver needs a value")
    if not (path := shutil.which(name)):
        cause = "is no executable file" if os.path.lexists(name) else "does not exist"
        hint = f"; did you mean ./{name}?" if shutil.which(f"./{name}") else ""
        raise UsageError(f"--driver: {name} {'is not on the PATH' if hint else cause}{hint}")
    return Path(path).absolute()


def refuse_our_options(options: Options) -> None:
    if options.solver_is_from_its_variable:
        options = replace(options, solver=None)
    for name in _FOR_OUR_KERNELS:
        if getattr(options, name) != getattr(Options(), name):
            raise UsageError(f"--{name.replace('_', '-')} is for mdriver's own runs, and does not go with --driver")


def read_driver_request(
    words: Sequence[str], batch_options: Options | None = None, settings: Mapping[str, str] = {}
) -> DriverRequest:
    base_arg, (theirs, ours), environment = words[0], separate_options(words[1:], VALUE_COUNTS), Environment(settings)
    options = options_of_line(ours, batch_options, environment)
    refuse_our_options(options)
    if misplaced := next((name for name in _FOR_OUR_DEVICES if name in ours), None):
        raise UsageError(f"--driver does not go with {misplaced}")
    op, pairs = find_op(base_arg), pairs_of(theirs)
    if not op:
        raise unknown_base_arg(base_arg)
    values, parsed = _parsed(op, base_arg, theirs, environment)
    iterations = last_value(pairs, *flags.ITER.spellings) or ""
    job = DriverJob(
        problem=None,
        data=Data(options.seed or 0),
        timing=Timing(
            iterations=int(iterations) if iterations.isdecimal() else 0,
            graph=bool(values.get(flags.GRAPH.long)),
            noise=options.noise,
            noise_limit_s=options.noise_limit,
        ),
        checking=Checking(verify=last_value(pairs, *flags.VERIFY.spellings) in (None, "1")),
        timeout_s=options.timeout,
        shrink_limit_s=options.shrink_limit_s,
        environment=environment.settings,
        exported=variables.exported(),
        passed_on=tuple(str(values.get(flag.long)) for flag in op.flags if flag.purpose in _OF_THE_MANNER),
        names_passes=bool(op.driver_form.newer_passes and last_value(pairs, "-F", "--forw")),
    )
    notes = [*environment.notes, *(parsed.notes if parsed.implied else ())]  # it prints the others itself
    jobs = tuple(_with_files(replace(job, problem=problem), op, values, notes) for problem in parsed.problems)
    return DriverRequest(jobs, tuple(dict.fromkeys(notes)), options, values, (base_arg, *theirs, *parsed.implied))


def _with_files(job: DriverJob, op: Op, values: Values, notes: list[str]) -> DriverJob:
    """The driver would take random data in place of a missing file, and a header for data."""
    files = {}
    for tensor in job.problem.tensors:
        if (flag := op.flags.input_files.get(tensor.name)) and (path := values[flag.long]):
            notes += check_input(flag, path, tensor, raw_only=True)
            files[tensor.name] = path
    return replace(job, data=replace(job.data, files=files))


def _parsed(op: Op, base_arg: str, tokens: Sequence[str], environment: Environment) -> tuple[Values, Parsed]:
    values = Values()
    if base_arg in op.base_args:
        with contextlib.suppress(UnsupportedError):
            values = op.flags.read(tokens, {}, environment)[0]
            return values, op.parse(base_arg, values)
    check_pairs(tokens)
    effort = {token for flag in flags.EFFORT for token in flag.spellings}
    words = (word for pair in pairs_of(tokens) if pair[0] not in effort for word in pair)
    problem: Any = ForeignProblem(shlex.join([base_arg, *words]), op.name, base_arg)
    return values, Parsed((problem,))
