"""From the words of a command line to problems and settings."""

import functools
import importlib
import importlib.util
import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, cast

from mdriver.base import machine
from mdriver.base.errors import UnsupportedError
from mdriver.commands.lib.options import VALUE_COUNTS, Options, read_options
from mdriver.core import flags
from mdriver.core.environment import variable
from mdriver.core.flags import FlagTable, Values
from mdriver.core.problem import Parsed, Problem
from mdriver.harness.record import Record
from mdriver.harness.settings import DEFAULT_SEED, Job, Settings, Tuning
from mdriver.ops.base_args import OP_OF, unknown_base_arg


class OpSyntax(Protocol):
    """What a module in ops/ defines."""

    BASE_ARGS: Iterable[str]
    FLAGS: FlagTable

    def parse(self, base_arg: str, values: Values) -> Parsed: ...


@dataclass(frozen=True)
class Request:
    jobs: tuple[Job, ...]  # one for each pass
    notes: tuple[str, ...]
    options: Options
    flags: Values

    @property
    def problems(self) -> tuple[Problem, ...]:
        return tuple(job.problem for job in self.jobs)

    def reproduction(self, job: Job, record: Record) -> str:
        """The command that runs this problem again, with all that could bear on its result."""
        problem, settings = job
        words = ["mdriver", *problem.command.split(), *settings.to_reproduce]
        words += ["--seed", str(settings.seed), "--backend", str(record.backend)]
        found = record.solver if settings.find and record.solver_id else None  # another Find may choose another
        given = {**self.options, "solver": found or settings.solver}
        extras = {
            "-J": int(settings.graph),
            "-~": settings.buffer_check,
            "-&": int(settings.tuning),
            **{
                f"--{name.replace('_', '-')}": given[name]
                for name in ("device", "threads", "solver", "kernel_dir", "clang", "timeout")
            },
            "--rms-limit": None if settings.rms_limit is None else repr(settings.rms_limit),
        }
        words += [word for flag, value in extras.items() if value for word in (flag, str(value))]
        return " ".join([*settings.variables, shlex.join(words)])


@functools.cache
def _syntax_of_op(op: str) -> OpSyntax | None:
    name = f"mdriver.ops.{op.lower()}"
    return cast(OpSyntax, importlib.import_module(name)) if importlib.util.find_spec(name) else None


def supported_base_args() -> list[str]:
    syntaxes = (_syntax_of_op(op) for op in dict.fromkeys(OP_OF.values()))
    return [base_arg for syntax in syntaxes if syntax for base_arg in syntax.BASE_ARGS]


def syntax_of(base_arg: str, other_words: Iterable[str] = ()) -> OpSyntax:
    """`other_words` may be suggested too, in place of an unknown one."""
    if base_arg not in OP_OF:
        raise unknown_base_arg(base_arg, other_words)
    syntax = _syntax_of_op(OP_OF[base_arg])
    if syntax is None or base_arg not in syntax.BASE_ARGS:
        supported = ", ".join(
            syntax.BASE_ARGS if syntax else dict.fromkeys(map(OP_OF.__getitem__, supported_base_args()))
        )
        raise UnsupportedError(f"{base_arg} is a base argument of the original that mdriver lacks; it has {supported}")
    return syntax


def read_request(words: Sequence[str], batch_options: Options | None = None) -> Request:
    base_arg, *tokens = words
    syntax = syntax_of(base_arg)
    values, option_tokens = syntax.FLAGS.read(tokens, VALUE_COUNTS)
    options = read_options(option_tokens, batch_options)
    parsed = syntax.parse(base_arg, values)
    settings = Settings(
        iterations=values[flags.ITER.long],
        verify=values[flags.VERIFY.long] == 1,
        wall=bool(values.get(flags.WALL.long)),
        graph=bool(values.get(flags.GRAPH.long)),
        buffer_check=values.get(flags.BUFFER_CHECK.long, 0),
        tuning=Tuning(values.get(flags.TUNING.long, 0)),
        seed=seed_of(options),
        hold=not options["no_hold"],
        noise=options["noise"],
        noise_limit_s=options["noise_limit"],
        timeout_s=options["timeout"],
        threads=thread_count(options),
        **{name: options[name] for name in ("solver", "rms_limit", "peer", "floor", "cold", "dump", "force")},
    )
    # Imported this late so that help and mistakes in flags do not wait for the solvers.
    from mdriver.commands.lib.op import load_op
    from mdriver.harness.choice import check_name

    op, notes = load_op(OP_OF[base_arg]), [*parsed.notes, *syntax.FLAGS.ignored_notes(values)]
    jobs = tuple(op.jobs(parsed.problems, settings, values, notes))
    check_name(op.implementation, jobs[0].settings.solver)  # before a device is opened or a file replaced
    return Request(jobs, tuple(notes), options, values)


def thread_count(options: Options) -> int:
    return options["threads"] or machine.usable_cores()


def seed_of(options: Options) -> int:
    if options["seed"] is not None:
        return int(options["seed"])
    seed: int = variable("MIOPEN_DEBUG_DRIVER_PRNG_SEED", flags.integer(0, 2**63 - 1), DEFAULT_SEED)
    return seed or int.from_bytes(os.urandom(4), "little")  # as in the original, 0 asks the system for one
