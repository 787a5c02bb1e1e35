"""A command as it is handed to the driver, which has more ops and solvers than mdriver."""

import contextlib
import os
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from mdriver.base.errors import UnsupportedError, UsageError
from mdriver.commands.lib.options import VALUE_COUNTS, Options, read_options
from mdriver.commands.lib.request import Request, seed_of
from mdriver.core import flags
from mdriver.core.flags import Purpose, Values, last_value, pairs_of, split_at_equals
from mdriver.core.op import Op
from mdriver.harness.job import Checking, Data, Job, Timing
from mdriver.ops import find_op, unknown_base_arg

_FOR_OUR_KERNELS = (
    *("solver", "rms_limit", "probes", "allow", "strict", "deterministic"),
    *("peer", "floor", "cold", "no_hold", "dump", "in_process", "peer_search"),
)
_OF_THE_MANNER = (Purpose.METHOD, Purpose.INPUT_FILE, Purpose.OUTPUT_FILE, Purpose.UNDECLARED)


@dataclass(frozen=True)
class DriverJob(Job):
    passed_on: tuple[str, ...] = ()  # the values of flags that only the driver gives their effect, for the manner


@dataclass(frozen=True)
class DriverRequest(Request):
    words: tuple[str, ...]


@dataclass(frozen=True)
class ForeignProblem:
    """Of an op that mdriver lacks. Only the driver's text will tell its passes."""

    command: str
    op: str
    family: str
    pass_name = flops = None
    tensors = ()


def find_program(name: str) -> Path:
    if not (path := shutil.which(name)):
        cause = "is no executable file" if os.path.lexists(name) else "does not exist"
        hint = f"; did you mean ./{name}?" if shutil.which(f"./{name}") else ""
        raise UsageError(f"--driver: {name} {'is not on the PATH' if hint else cause}{hint}")
    return Path(path).absolute()


def refuse_our_options(options: Options) -> None:
    for name in _FOR_OUR_KERNELS:
        if getattr(options, name) != getattr(Options(), name):
            raise UsageError(f"--{name.replace('_', '-')} is for mdriver's own runs, and does not go with --driver")


def read_driver_request(words: Sequence[str], batch_options: Options) -> DriverRequest:
    base_arg, (theirs, ours) = words[0], _split(words[1:])
    options = read_options(ours, batch_options)
    refuse_our_options(options)
    op, pairs = find_op(base_arg), pairs_of(theirs)
    if not op:
        raise unknown_base_arg(base_arg)
    values, problems = _parsed(op, base_arg, theirs)
    iterations = last_value(pairs, *flags.ITER.spellings) or ""
    job = DriverJob(
        problem=None,
        data=Data(seed_of(options)),
        timing=Timing(
            iterations=int(iterations) if iterations.isdecimal() else 0,
            graph=bool(values.get(flags.GRAPH.long)),
            noise=options.noise,
            noise_limit_s=options.noise_limit,
        ),
        checking=Checking(verify=last_value(pairs, *flags.VERIFY.spellings) in (None, "1")),
        timeout_s=options.timeout,
        passed_on=tuple(str(values.get(flag.long)) for flag in op.flags if flag.purpose in _OF_THE_MANNER),
    )
    jobs = tuple(replace(job, problem=problem) for problem in problems)
    return DriverRequest(jobs, (), options, values, (base_arg, *theirs))


def _parsed(op: Op, base_arg: str, tokens: Sequence[str]) -> tuple[Values, Sequence[object]]:
    values = Values()
    if base_arg in op.base_args:
        with contextlib.suppress(UnsupportedError):
            values = op.flags.read(tokens, {})[0]
            return values, op.parse(base_arg, values).problems
    _check_pairs(tokens)
    effort = {token for flag in flags.EFFORT for token in flag.spellings}
    words = (word for pair in pairs_of(tokens) if pair[0] not in effort for word in pair)
    return values, [ForeignProblem(shlex.join([base_arg, *words]), op.name, base_arg)]


def _split(tokens: Sequence[str]) -> tuple[list[str], list[str]]:
    """The original's flags, in the only spelling that it takes; and our options."""
    theirs: list[str] = []
    ours: list[str] = []
    rest = iter(tokens)
    for token in rest:
        name, equals, value = split_at_equals(token)
        following = [value] if equals else islice(rest, VALUE_COUNTS.get(name, 1))
        (ours if name in VALUE_COUNTS else theirs).extend([name, *following])
    return theirs, ours


def _check_pairs(tokens: Sequence[str]) -> None:
    """The original would print its help, and exit 0."""
    if stray := next((token for token in tokens[::2] if not token.startswith("-")), None):
        raise UsageError(f"stray token {stray!r} where a flag is due")
    if len(tokens) % 2:
        raise UsageError(f"{tokens[-1]} needs a value")
