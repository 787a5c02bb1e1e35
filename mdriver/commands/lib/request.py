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

    jobs: tuple[Job, ...]  # one for each pass, and within that for each solver that --solver lists
    notes: tuple[str, ...]
    options: Options
    flags: Values

    @property
    def problems(self) -> tuple[Problem, ...]:
        return tuple(dict.fromkeys(job.problem for job in self.jobs))

    @property
    def op(self) -> Op:
        return op_named(self.problems[0].op)

    def annotated(self, job: Job, record: Record) -> Record:
        """With the notes on the command, and after a failure the command that reproduces it."""
        reproduce = reproduction(self, job, record) if record.status.needs_reproducing else None
        return replace(record, notes=[*self.notes, *record.notes], reproduce=reproduce, tags=dict(self.options.tag))


def read_request(
    words: Sequence[str], batch_options: Options | None = None, settings: Mapping[str, str] = {}
) -> Request:
    """`settings` are the variables in front of it."""
    op, environment = supported_op(words[0]), Environment(settings)
    (base_arg, *tokens), rewrites = op.log_form.rewritten(words)
    values, option_tokens = op.flags.read(tokens, VALUE_COUNTS, environment)
    options = options_of_line(option_tokens, batch_options, environment)
    parsed = op.parse(base_arg, values)
    notes = [*parsed.notes, *op.flags.ignored_notes(values), *(f"Note: {rewrite}." for rewrite in rewrites)]
    of_batch = bool(batch_options and options.solver and options.solver is batch_options.solver)
    by_solver = []
    for solver in options.solver or [DEFAULT_SOLVER]:
        usual = _usual_job(op, values, options, _selection(op, values, options, solver, of_batch))
        with _naming_its_variable(options):
            own = list(command_of(op.name).jobs([replace(usual, problem=p) for p in parsed.problems], values, notes))
            check_solver(own[0].selection.solver, op)  # before a device is opened or a file replaced
        by_solver.append(own)
    jobs = [job for rivals in zip(*by_solver, strict=True) for job in rivals]
    if options.load:
        from mdriver.commands.lib.load import with_loaded  # which imports NumPy

        jobs = with_loaded(jobs, options.load, op, notes)
    if against := jobs[0].timing.against:
        check_solver(against, op, "--against")
    for flag, folder in jobs[0].dumps.folders.items():
        check_folder(flag, folder)
    variables.note_unused(environment, op.name)
    if any(provider.reads_variables for job in jobs for provider in job.providers):
        variables.note_overruled(environment)
    return Request(tuple(jobs), tuple(dict.fromkeys([*environment.notes, *notes])), options, values)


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


def _selection(op: Op, values: Values, options: Options, solver: SolverSpec, of_batch: bool) -> Selection:
    environment = values.environment
    tuning = Tuning(values.get(flags.TUNING.long, 0)) or variables.tuning_policy(environment)
    restricted = solver.provider == BUILTIN and environment.text(variables.ONLY_SOLVER)
    excluded = variables.excluded_solvers(environment, BUILTIN.solvers(op)) if restricted else {}
    if options.variant is not None:
        if options.list_variants or solver.scope is Scope.ALL or len(options.solver or ()) > 1:
            raise UsageError("--variant names one plan, so it goes with neither several solvers nor --list-variants")
        if solver.provider.chooses:
            raise UsageError(f"--variant: {solver.provider.owner} chooses its own variants")
    return Selection(solver, tuning, None, excluded, of_batch, options.variant, options.list_variants)


def _baseline(options: Options) -> SolverSpec | None:
    against = options.against
    if options.peer and against not in (None, PEER):
        raise UsageError(f"--peer is --against {PEER.text}, and a run has one baseline: give one of them")
    return PEER if options.peer else against


def _usual_job(op: Op, values: Values, options: Options, selection: Selection) -> Job:
    """From the flags and options that mean the same in every op."""
    check = values.get(flags.CHECK.long, flags.CHECK.default)
    verify, asked = values[flags.VERIFY.long] == 1, tuple(Probe) if options.probes is None else options.probes
    if options.deterministic and not verify:
        raise UsageError("--deterministic is a part of verification, and needs -V 1")
    graph, chooses = bool(values.get(flags.GRAPH.long)), selection.solver.provider.chooses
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
            each_launch=options.launch_times,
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
        shrink_limit_s=options.shrink_limit_s,
        environment=values.environment.settings,
        exported=variables.exported(),
        libraries_search=options.peer_search or (chooses and selection.tuning > Tuning.NONE),
        library_variables=variables.for_miopen(selection.tuning, graph) if chooses else {},
        rival=selection.solver.text if len(options.solver or ()) > 1 else "",
    )
