"""A command as it is handed to the driver, which has more ops and solvers than mdriver."""

import contextlib
import os
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from mdriver.base.errors import UnsupportedError, UsageError
from mdriver.commands.lib.options import VALUE_COUNTS, Options, read_options
from mdriver.commands.lib.request import Request, seed_of, syntax_of
from mdriver.core.flags import Values, last_value, pairs_of
from mdriver.harness.settings import Job, Settings
from mdriver.ops.base_args import OP_OF

_FOR_OUR_KERNELS = ("solver", "rms_limit", "peer", "floor", "cold", "no_hold", "dump", "in_process", "peer_search")
_VERIFY = ("-V", "--verify")
_NOT_THE_PROBLEM = (*_VERIFY, "-t", "--time", "-i", "--iter", "-w", "--wall")
# Lines that differ in one of these run apart.
_OF_THE_MANNER = (
    *("solution", "search", "tuning_policy", "gpubuffer_check", "gpualloc", "init_output_nan"),
    *("in_data", "weights", "in_bias", "dout_data", "out_data", "dump_output", "dump_root", "verification_cache"),
)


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
        if options[name] is not None and options[name] is not False:
            raise UsageError(f"--{name.replace('_', '-')} is for mdriver's own runs, and does not go with --driver")


def read_driver_request(words: Sequence[str], batch_options: Options) -> DriverRequest:
    base_arg, (theirs, ours) = words[0], _split(words[1:])
    options = read_options(ours, batch_options)
    refuse_our_options(options)
    problems: Sequence[object] | None = None
    values, pairs = Values(), pairs_of(theirs)
    with contextlib.suppress(UnsupportedError):
        syntax = syntax_of(base_arg)
        values = syntax.FLAGS.read(theirs, {})[0]
        problems = syntax.parse(base_arg, values).problems
    if problems is None:
        _check_pairs(theirs)
        command = shlex.join([base_arg, *(word for pair in pairs if pair[0] not in _NOT_THE_PROBLEM for word in pair)])
        problems = [ForeignProblem(command, OP_OF[base_arg], base_arg)]
    settings = Settings(
        iterations=int(iterations) if (iterations := last_value(pairs, "-i", "--iter") or "").isdecimal() else 0,
        verify=last_value(pairs, *_VERIFY) in (None, "1"),
        graph=bool(values.get("use_hip_graph")),
        seed=seed_of(options),
        noise=options["noise"],
        noise_limit_s=options["noise_limit"],
        timeout_s=options["timeout"],
        passed_on=tuple(str(values.get(name)) for name in _OF_THE_MANNER),
    )
    return DriverRequest(
        tuple(Job(problem, settings) for problem in problems), (), options, values, (base_arg, *theirs)
    )


def _split(tokens: Sequence[str]) -> tuple[list[str], list[str]]:
    """The original's flags, in the only spelling that it takes; and our options."""
    theirs: list[str] = []
    ours: list[str] = []
    rest = iter(tokens)
    for token in rest:
        name, equals, value = token.partition("=") if token.startswith("--") else (token, "", "")
        following = [value] if equals else islice(rest, VALUE_COUNTS.get(name, 1))
        (ours if name in VALUE_COUNTS else theirs).extend([name, *following])
    return theirs, ours


def _check_pairs(tokens: Sequence[str]) -> None:
    """The original would print its help, and exit 0."""
    if stray := next((token for token in tokens[::2] if not token.startswith("-")), None):
        raise UsageError(f"stray token {stray!r} where a flag is due")
    if len(tokens) % 2:
        raise UsageError(f"{tokens[-1]} needs a value")
