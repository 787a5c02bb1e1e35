"""From the words of a command line to jobs. It looks at variables and input files, and changes nothing."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from mdriver.base.errors import MdriverError, UsageError
from mdriver.base.files import check_folder
from mdriver.commands.lib import variables
from mdriver.commands.lib.command import command_of
from mdriver.commands.lib.options import SOLVER_VARIABLE, VALUE_COUNTS, Options, read_options
from mdriver.commands.lib.reproduction import reproduction
from mdriver.core import flags
from mdriver.core.conditions import Coverage
from mdriver.core.environment import Environment
from mdriver.core.flags import Values
from mdriver.core.op import Op
from mdriver.core.probe import Probe
from mdriver.core.problem import Problem
from mdriver.harness.job import Checking, Data, Dumps, Job, Selection, Timing, Tuning
from mdriver.harness.record import Record
from mdriver.ops import op_named, supported_op
from mdriver.providers import BUILTIN, DEFAULT_SOLVER, PEER, check_solver
from mdriver.providers.provider import Scope, SolverSpec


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
        reproduce = reproduction(self, job, record) if record.status.needs_reproducing else None
        return replace(record, notes=[*self.notes, *record.notes], reproduce=reproduce)


def read_request(
    words: Sequence[str], batch_options: Options | None = None, settings: Mapping[str, str] = {}
) -> Request:
    """`settings` are the variables in front of it."""
    op, environment = supported_op(words[0]), Environment(settings)
    (base_arg, *tokens), rewrites = op.log_form.rewritten(words)
    values, option_tokens = op.flags.read(tokens, VALUE_COUNTS, environment)
    options = options_of_line(option_tokens, batch_options, environment)
    parsed = op.parse(base_arg, values)
    usual, notes = _usual_job(op, values, options), [*parsed.notes, *op.flags.ignored_notes(values)]
    notes += [f"Note: {rewrite}." for rewrite in rewrites]
    if batch_options and options.solver and options.solver is batch_options.solver:
        usual = replace(usual, selection=replace(usual.selection, of_batch=True))
    with _naming_its_variable(options):
        jobs = tuple(command_of(op.name).jobs([replace(usual, problem=one) for one in parsed.problems], values, notes))
        check_solver(jobs[0].selection.solver, op)  # before a device is opened or a file replaced
    if against := jobs[0].timing.against:
        check_solver(against, op, "--against")
    for flag, folder in jobs[0].dumps.folders.items():
        check_folder(flag, folder)
    variables.note_unused(environment, op.name)
    return Request(jobs, (*environment.notes, *notes), options, values)


@contextlib.contextmanager
def _naming_its_variable(options: Options) -> Iterator[None]:
    """In a message about a --solver that nobody has typed."""
    try:
        yield
    except MdriverError as error:
        if "--solver" in str(error) and options.solver_is_from_its_variable:
            raise type(error)(f"{error} (--solver comes from {SOLVER_VARIABLE})") from error
        raise


def options_of_line(tokens: Sequence[str], batch_options: Options | None, environment: Environment) -> Options:
    """With a seed. What a line says of that outranks what its batch says."""
    if batch_options and variables.SEED in environment.settings:
        batch_options = replace(batch_options, seed=None)
    options = read_options(tokens, batch_options)
    return replace(options, seed=variables.seed(environment)) if options.seed is None else options


def _selection(op: Op, values: Values, options: Options) -> Selection:
    solver, environment = options.solver or DEFAULT_SOLVER, values.environment
    tuning = Tuning(values.get(flags.TUNING.long, 0)) or variables.tuning_policy(environment)
    restricted = solver.provider == BUILTIN and environment.text(variables.ONLY_SOLVER)
    return Selection(
        solver, tuning, excluded=variables.excluded_solvers(environment, BUILTIN.solvers(op)) if restricted else {}
    )


def _baseline(options: Options) -> SolverSpec | None:
    against = options.against
    if options.peer and against not in (None, PEER):
        raise UsageError(f"--peer is --against {PEER.text}, and a run has one baseline: give one of them")
    if against and against.scope is Scope.ALL:
        raise UsageError(f"--against takes one solver, and {against.text} is several")
    return PEER if options.peer else against


def _usual_job(op: Op, values: Values, options: Options) -> Job:
    """From the flags and options that mean the same in every op."""
    check = values.get(flags.CHECK.long, flags.CHECK.default)
    verify, asked = values[flags.VERIFY.long] == 1, tuple(Probe) if options.probes is None else options.probes
    if options.deterministic and not verify:
        raise UsageError("--deterministic is a part of verification, and needs -V 1")
    selection, graph = _selection(op, values, options), bool(values.get(flags.GRAPH.long))
    chooses = selection.solver.provider.chooses
    return Job(
        problem=None,
        selection=selection,
        data=Data(options.seed or 0),
        timing=Timing(
            iterations=values[flags.ITER.long],
            wall=bool(values.get(flags.WALL.long)),
            graph=graph,
            cold=options.cold,
            hold=not options.no_hold,
            noise=options.noise,
            noise_limit_s=options.noise_limit,
            against=_baseline(options),
            floor=options.floor,
        ),
        checking=Checking(
            verify=verify,
            coverage=None if check == flags.CHECK.default else Coverage(check),
            rms_limit=options.rms_limit,
            buffer_check=values.get(flags.BUFFER_CHECK.long, 0),
            padded=variables.padded_buffers(values.environment),
            probes=tuple(one for one in Probe if one in asked or (options.deterministic and one is Probe.REPEAT)),
            allow=options.allow or (),
            strict=options.strict,
            deterministic=options.deterministic,
        ),
        dumps=Dumps(options.dump, options.force),
        timeout_s=options.timeout,
        environment=values.environment.settings,
        exported=variables.exported(),
        libraries_search=options.peer_search or (chooses and selection.tuning > Tuning.NONE),
        library_variables=variables.for_miopen(selection.tuning, graph) if chooses else {},
    )
