"""From the words of a command line to jobs. It looks at variables and input files, and changes nothing."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mdriver.base.errors import UsageError
from mdriver.base.files import check_folder
from mdriver.commands.lib.command import command_of
from mdriver.commands.lib.options import VALUE_COUNTS, Options, read_options
from mdriver.core import flags
from mdriver.core.conditions import DEFAULT_SEED, Coverage
from mdriver.core.environment import variable
from mdriver.core.flags import Values
from mdriver.core.op import Op
from mdriver.core.probe import Probe
from mdriver.core.problem import Problem
from mdriver.harness.job import Checking, Data, Dumps, Job, Selection, Timing, Tuning
from mdriver.harness.record import Record
from mdriver.ops import op_named, supported_op
from mdriver.providers import DEFAULT_SOLVER, PEER, check_solver


@dataclass(frozen=True)
class Request:
    """A command: its jobs, and what only the text about them needs."""

    jobs: tuple[Job, ...]  # one for each pass
    notes: tuple[str, ...]
    options: Options
    flags: Values

    @property
    def problems(self) -> tuple[Problem, ...]:
        return tuple(job.problem for job in self.jobs)

    @property
    def op(self) -> Op:
        return op_named(self.problems[0].op)

    def annotated(self, job: Job, record: Record) -> Record:
        """With the notes on the command, and after a failure the command that reproduces it."""
        reproduce = self._reproduction(job, record) if record.status.needs_reproducing else None
        return replace(record, notes=[*self.notes, *record.notes], reproduce=reproduce)

    def _reproduction(self, job: Job, record: Record) -> str:
        """With all that could bear on the result."""
        op, command, options = self.op, command_of(job.problem.op), self.options
        words = ["mdriver", *job.problem.command.split()]
        for name, path in job.data.files.items():
            words += [op.flags.input_files[name].token, str(path)]
        if (check := self.flags.get(flags.CHECK.long, flags.CHECK.default)) != flags.CHECK.default:
            words += [flags.CHECK.token, check]
        words += [*command.flags_to_reproduce(self.flags), "--seed", str(job.data.seed)]
        found = record.solver if job.selection.find and record.solver_id else None  # another Find may choose another
        words += ["--backend", str(record.backend)]
        if job.timing.graph:  # an op may have another use for -J
            words += [op.flags[flags.GRAPH.long].token, "1"]
        extras = {
            "-~": job.checking.buffer_check,
            "-&": int(job.selection.tuning),
            "--device": options.device,
            "--threads": options.threads,
            "--solver": found or job.selection.solver.text,
            "--kernel-dir": options.kernel_dir,
            "--clang": options.clang,
            "--timeout": options.timeout,
            "--rms-limit": None if job.checking.rms_limit is None else repr(job.checking.rms_limit),
            "--probes": None if options.probes is None else ",".join(options.probes) or "none",
            "--allow": ",".join(job.checking.allow),
            flags.ITER.token: job.timing.iterations * (record.failed_probe == Probe.REPEAT),
        }
        words += [word for flag, value in extras.items() if value for word in (flag, str(value))]
        words += ["--strict"] * options.strict + ["--deterministic"] * options.deterministic
        return " ".join([*command.variables_to_reproduce(job), shlex.join(words)])


def read_request(words: Sequence[str], batch_options: Options | None = None) -> Request:
    base_arg, *tokens = words
    op = supported_op(base_arg)
    values, option_tokens = op.flags.read(tokens, VALUE_COUNTS)
    options = read_options(option_tokens, batch_options)
    parsed = op.parse(base_arg, values)
    usual, notes = _usual_job(values, options), [*parsed.notes, *op.flags.ignored_notes(values)]
    jobs = tuple(command_of(op.name).jobs([replace(usual, problem=one) for one in parsed.problems], values, notes))
    check_solver(jobs[0].selection.solver, op)  # before a device is opened or a file replaced
    for flag, folder in jobs[0].dumps.folders.items():
        check_folder(flag, folder)
    return Request(jobs, tuple(notes), options, values)


def _usual_job(values: Values, options: Options) -> Job:
    """From the flags and options that mean the same in every op."""
    check = values.get(flags.CHECK.long, flags.CHECK.default)
    verify, asked = values[flags.VERIFY.long] == 1, tuple(Probe) if options.probes is None else options.probes
    if options.deterministic and not verify:
        raise UsageError("--deterministic is a part of verification, and needs -V 1")
    return Job(
        problem=None,
        selection=Selection(options.solver or DEFAULT_SOLVER, Tuning(values.get(flags.TUNING.long, 0))),
        data=Data(seed_of(options)),
        timing=Timing(
            iterations=values[flags.ITER.long],
            wall=bool(values.get(flags.WALL.long)),
            graph=bool(values.get(flags.GRAPH.long)),
            cold=options.cold,
            hold=not options.no_hold,
            noise=options.noise,
            noise_limit_s=options.noise_limit,
            against=PEER if options.peer else None,
            floor=options.floor,
        ),
        checking=Checking(
            verify=verify,
            coverage=None if check == flags.CHECK.default else Coverage(check),
            rms_limit=options.rms_limit,
            buffer_check=values.get(flags.BUFFER_CHECK.long, 0),
            probes=tuple(one for one in Probe if one in asked or (options.deterministic and one is Probe.REPEAT)),
            allow=options.allow or (),
            strict=options.strict,
            deterministic=options.deterministic,
        ),
        dumps=Dumps(options.dump, options.force),
        timeout_s=options.timeout,
    )


def seed_of(options: Options) -> int:
    if options.seed is not None:
        return options.seed
    seed: int = variable("MIOPEN_DEBUG_DRIVER_PRNG_SEED", flags.integer(0, 2**63 - 1), DEFAULT_SEED)
    return seed or int.from_bytes(os.urandom(4), "little")  # as in the original, 0 asks the system for one
