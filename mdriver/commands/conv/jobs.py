"""Gives effect to the flags and variables that say how a convolution is run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mdriver.base.errors import UsageError
from mdriver.commands.conv import selection
from mdriver.commands.conv.files import with_raw_files
from mdriver.commands.conv.lines import logs_as_json
from mdriver.commands.lib.variables import GPU_REFERENCE, SUBNORMALS
from mdriver.core.conditions import Coverage
from mdriver.core.environment import is_off, number
from mdriver.core.flags import Values
from mdriver.harness.job import Checking, Find, Job, Race, Selection, Timing
from mdriver.kernels.conv import FALLBACK
from mdriver.ops.conv import FLAGS, Conv
from mdriver.ops.conv.options import ConvOptions
from mdriver.ops.conv.problem import Axis
from mdriver.providers import BUILTIN, DEFAULT_SOLVER
from mdriver.providers.provider import Scope


def jobs(usual: Sequence[Job], flags: Values, notes: list[str]) -> Iterator[Job]:
    timed = logs_as_json(flags.environment) or bool(flags["time"])
    if flags["wall"] and not timed:
        notes.append(f"Info: '--wall {flags['wall']}' is ignored because '--time' is not set")
    first = usual[0]
    timing = replace(first.timing, wall=first.timing.wall and timed, poison_each_call=bool(flags["init_output_nan"]))
    chosen = _selection(first.selection, flags, notes)
    searches = first.libraries_search or bool(chosen.find and chosen.find.exhaustive)
    if (against := timing.against) and against.provider == BUILTIN and against.name is not None:
        timing = replace(timing, against=against.narrowed_to(selection.solver_of_text(against.name, "--against")))
    common = _with_data(replace(first, selection=chosen, timing=timing, libraries_search=searches), flags, notes)
    for job in with_raw_files([replace(common, problem=one.problem) for one in usual], flags, notes):
        if job.problem is first.problem and timing.wall and flags["wall"] == 2:
            job = replace(job, warm_up=_warm_up(job))
        yield _for_bias(job, first.problem) if job.problem.is_bias else job


def flags_to_reproduce(flags: Values) -> list[str]:
    return ["-G", "1", "-V", "0"] * flags["gpualloc"] + ["-N", "1"] * flags["init_output_nan"]


def _selection(given: Selection, flags: Values, notes: list[str]) -> Selection:
    solution, solver = flags["solution"], given.solver
    if solver.provider == BUILTIN and solver.name is not None:
        solver = solver.narrowed_to(selection.solver_of_text(solver.name, "--solver"))
    names_one = isinstance(solution, str) or solution > 0
    conflicts = names_one and (solver.scope is not Scope.BEST or selection.is_ours(solution))
    if conflicts and given.of_batch and solver.provider.chooses:
        notes.append(f"Note: -S {solution} gives way to the batch's --solver {solver.text}.")
        solution = -1
    immediate = isinstance(solution, str) or solution >= 0
    if immediate and solution:
        named = selection.named_by_flag(solution, str(FLAGS["solution"]), solver)
        if solver.scope in (Scope.ONE, Scope.ALL) and solver != named:
            other = f"--solver {given.solver.text}"
            raise UsageError(f"-S {solution} and {other} ask for different solvers: give one of them")
        solver = named
    if immediate and flags["search"]:
        notes.append(f"Note: {FLAGS['search']} has no effect in immediate mode, as in the original.")
    usual = Race.IF_UNKNOWN if "solution" in flags.given else Race.ON_A_GPU_IF_UNKNOWN
    find = selection.find_by_environment(flags.environment, usual, solver)
    if immediate:  # its workspace is whatever the solution needs
        find = Find(Race.NEVER, immediate=True)
    exhaustive = bool(flags["search"]) and not immediate
    if solver.provider.chooses:
        return replace(given, solver=solver, find=replace(find, exhaustive=exhaustive))
    return replace(given, solver=solver, tuning=selection.policy(exhaustive, given.tuning), find=find)


def _with_data(job: Job, flags: Values, notes: list[str]) -> Job:
    checking, dumps = job.checking, job.dumps
    loaded = [flag for flag in FLAGS.input_files.values() if flags[flag.long]]
    if flags["gpualloc"] and (checking.verify or loaded):
        other = "-V 1: add -V 0" if checking.verify else str(loaded[0])
        raise UsageError(f"-G 1 (--gpualloc) keeps the data on the device, and does not go with {other}")
    if percentage := flags.environment.get(SUBNORMALS, number(100), 0):
        notes.append(f"{SUBNORMALS} = {percentage}")
    if not flags.environment.get(GPU_REFERENCE, is_off, True):
        notes.append(f"Note: {GPU_REFERENCE} has no effect: the reference is always computed by NumPy.")
    if flags["dump_output"] and job.selection.each_solver:
        notes.append("Note: -o keeps the results of the last solver only; --dump keeps each one's.")
    if (cache := flags["verification_cache"]) and not checking.verify:
        notes.append(f"Note: {FLAGS['verification_cache']} has no effect without -V 1.")
    elif cache and not cache.is_dir():  # one that exists may be read-only
        dumps = replace(dumps, folders={str(FLAGS["verification_cache"]): cache})
    if cache or flags["dump_output"] or loaded or percentage:
        if checking.coverage is Coverage.SAMPLED:
            raise UsageError(
                f"--check sampled does not go with data files, -o, -C or {SUBNORMALS}: they need the full one"
            )
        checking = replace(checking, coverage=Coverage.FULL)
    options = ConvOptions(subnormal_share=percentage / 100, positive=bool(flags["gpualloc"]), cache_folder=cache)
    return replace(job, data=replace(job.data, options=options), checking=checking, dumps=dumps)


def _for_bias(job: Job, first: Conv) -> Job:
    """The bias is added to the convolution's y. A provider has one way to do that, so nothing is chosen."""
    if job.problem.pass_name == "bias_fwd":
        job = job.produced_by(first.unblended, y="old_y")
    timing = replace(job.timing, against=job.timing.against and job.timing.against.widened())
    return replace(job, selection=Selection(job.selection.solver.widened()), timing=timing)


def _warm_up(job: Job) -> Job:
    channels, axes = job.problem.vector, (Axis(1, 1),) * len(job.problem.axes)
    solver, find = job.selection.solver, job.selection.find
    of_library = Selection(solver.widened(), find=find and replace(find, exhaustive=False))
    return Job(
        replace(job.problem, batch=1, in_channels=channels, out_channels=channels, groups=1, axes=axes),
        of_library if solver.provider.chooses else Selection(DEFAULT_SOLVER.narrowed_to(FALLBACK.name)),
        timing=Timing(iterations=1, hold=job.timing.hold),
        checking=Checking(verify=False),
    )
