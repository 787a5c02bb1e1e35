"""Gives effect to the flags and variables that say how a convolution is run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mdriver.base.errors import UsageError
from mdriver.base.files import make_writable_folder
from mdriver.commands.conv import selection
from mdriver.commands.conv.files import raw_files
from mdriver.commands.conv.lines import logs_as_json
from mdriver.core.environment import boolean, variable
from mdriver.core.flags import Values, integer
from mdriver.harness.settings import (
    ALL_SOLVERS,
    PORTABLE_SOLVERS,
    Find,
    Job,
    RawFiles,
    Search,
    Settings,
    Tuning,
    is_ours,
)
from mdriver.kernels.conv import FALLBACK
from mdriver.ops.conv import FLAGS, Conv
from mdriver.ops.conv.flags import FILE_FLAGS
from mdriver.ops.conv.problem import Axis

_SUBNORMALS = "MIOPEN_DRIVER_SUBNORM_PERCENTAGE"
_PADDED = frozenset(("w", "y"))


def jobs(problems: Sequence[Conv], settings: Settings, flags: Values, notes: list[str]) -> Iterator[Job]:
    timed = bool(flags["time"]) or logs_as_json()
    if flags["wall"] and not timed:
        notes.append(f"Info: '--wall {flags['wall']}' is ignored because '--time' is not set")
    settings = replace(
        _with_data(_with_choice(settings, flags, notes), flags, notes),
        wall=settings.wall and timed,
        poison_each_call=bool(flags["init_output_nan"]),
        padded=_PADDED if variable("MIOPEN_DRIVER_PAD_BUFFERS_2M", boolean) else frozenset(),
    )
    for problem, raw in zip(problems, raw_files(problems, flags, settings.verify, notes), strict=True):
        own = replace(settings, raw=raw, to_reproduce=_words_to_reproduce(raw, flags))
        if problem.is_bias:
            own = _for_bias(problem, problems[0], own)
        if problem is problems[0] and settings.wall and flags["wall"] == 2:
            own = replace(own, warm_up=_warm_up(problem, settings))
        yield Job(problem, own)


def _with_choice(settings: Settings, flags: Values, notes: list[str]) -> Settings:
    solution, solver = flags["solution"], settings.solver
    if solver is not None and solver not in (ALL_SOLVERS, PORTABLE_SOLVERS) and is_ours(solver):
        solver = selection.solver_of_text(solver, "--solver")
    immediate = isinstance(solution, str) or solution >= 0
    if immediate and solution:
        named = selection.solver_name(solution, str(FLAGS["solution"]))
        if solver not in (None, PORTABLE_SOLVERS, named):
            raise UsageError(
                f"-S {solution} and --solver {settings.solver} ask for different solvers: give one of them"
            )
        solver = named
    if immediate and flags["search"]:
        notes.append(f"Note: {FLAGS['search']} has no effect in immediate mode, as in the original.")
    find = selection.find_by_environment(Search.IF_UNKNOWN if "solution" in flags.given else Search.ON_A_GPU_IF_UNKNOWN)
    if immediate:  # its workspace is whatever the solution needs
        find = Find(Search.NEVER, immediate=True, excluded=find.excluded)
    tuning = selection.policy_by_environment(bool(flags["search"]) and not immediate, settings.tuning)
    return replace(settings, solver=solver, find=find, tuning=tuning)


def _with_data(settings: Settings, flags: Values, notes: list[str]) -> Settings:
    loaded = [FLAGS[flag] for flag in FILE_FLAGS.values() if flags[flag]]
    if flags["gpualloc"] and (settings.verify or loaded):
        other = "-V 1: add -V 0" if settings.verify else str(loaded[0])
        raise UsageError(f"-G 1 (--gpualloc) keeps the data on the device, and does not go with {other}")
    if percentage := variable(_SUBNORMALS, integer(0, 100), 0):
        notes.append(f"{_SUBNORMALS} = {percentage}")
    if variable("MIOPEN_DRIVER_USE_GPU_REFERENCE", boolean):
        notes.append("Note: MIOPEN_DRIVER_USE_GPU_REFERENCE has no effect: the reference is always computed by NumPy.")
    if flags["dump_output"] and settings.solver == ALL_SOLVERS:
        notes.append("Note: -o keeps the results of the last solver only; --dump keeps each one's.")
    if (cache := flags["verification_cache"]) and not settings.verify:
        notes.append(f"Note: {FLAGS['verification_cache']} has no effect without -V 1.")
    elif cache and not cache.is_dir():
        make_writable_folder(str(FLAGS["verification_cache"]), cache)
    needs_all = bool(cache or flags["dump_output"] or loaded or percentage)
    if needs_all and flags["check"] == "sampled":
        raise UsageError(
            f"--check sampled does not go with data files, -o, -C or {_SUBNORMALS}: they need the full one"
        )
    for_reference = {
        "subnormal_share": percentage / 100,
        "positive": bool(flags["gpualloc"]),
        "coverage": "full" if needs_all else flags["check"],
        "cache_folder": cache,
    }
    return replace(settings, for_reference=for_reference, variables=(f"{_SUBNORMALS}={percentage}",) * bool(percentage))


def _words_to_reproduce(raw: RawFiles, flags: Values) -> tuple[str, ...]:
    pairs = [(FLAGS[FILE_FLAGS[name]].token, str(path)) for name, path in raw.inputs.items()]
    pairs += [("--check", flags["check"])] * (flags["check"] != "auto")
    pairs += [("-G", "1"), ("-V", "0")] * flags["gpualloc"] + [("-N", "1")] * flags["init_output_nan"]
    return tuple(word for pair in pairs for word in pair)


def _for_bias(problem: Conv, first: Conv, settings: Settings) -> Settings:
    """Only one of our solvers has its kernels, so there is nothing to choose. It is added to the convolution's y."""
    assert settings.find
    feeder = None
    if problem.pass_name == "bias_fwd":
        solver = None if settings.solver == ALL_SOLVERS else settings.solver
        as_chosen = Settings(solver=solver, find=replace(settings.find, search=Search.NEVER))
        feeder = Job(first.unblended, as_chosen)
    solver = None if is_ours(settings.solver) else settings.solver
    return replace(settings, solver=solver, find=None, tuning=Tuning.DEFAULT, feeder=feeder)


def _warm_up(problem: Conv, settings: Settings) -> Job:
    channels, axes = problem.vector, (Axis(1, 1),) * len(problem.axes)
    tiny = replace(problem, batch=1, in_channels=channels, out_channels=channels, groups=1, axes=axes)
    return Job(tiny, Settings(iterations=1, verify=False, solver=FALLBACK.name, hold=settings.hold))
