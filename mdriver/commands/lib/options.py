"""Our own options, which ops and subcommands share. They are long-only, so none can clash with the original's flags."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from mdriver.base import machine
from mdriver.base.errors import UsageError
from mdriver.commands.lib.axes import Axis, read_axis
from mdriver.core.allowance import Allowances, allowances_named
from mdriver.core.probe import Probe, probes_named
from mdriver.providers import parse_solvers
from mdriver.providers.provider import Scope, SolverSpec
from mdriver.runtime.backends import BACKEND_VARIABLE, CLANG_VARIABLE, KERNEL_DIR_VARIABLE, NAMES
from mdriver.runtime.device import DeviceRequest

SOLVER_VARIABLE = "MDRIVER_SOLVER"
_SHRINK_LIMIT_S = 300.0


@dataclass(frozen=True)
class Options:
    """By their names on the command line."""

    driver: str | None = None
    backend: str | None = None
    device: int = 0
    threads: int | None = None
    kernel_dir: Path | None = None
    clang: str | None = None
    json: Path | None = None
    dump: Path | None = None
    force: bool = False
    peer_search: bool = False
    in_process: bool = False
    seed: int | None = None
    load: tuple[str, ...] = ()
    solver: tuple[SolverSpec, ...] | None = None
    variant: str | None = None
    list_variants: bool = False
    rms_limit: float | None = None
    probes: tuple[Probe, ...] | None = None
    allow: Allowances | None = None
    strict: bool = False
    deterministic: bool = False
    against: SolverSpec | None = None
    peer: bool = False
    floor: bool = False
    launch_times: bool = False
    cold: bool = False
    no_hold: bool = False
    noise: float | None = None
    noise_limit: float | None = None
    timeout: float | None = None
    shrink: bool = False
    shrink_limit: float | None = None
    vary: tuple[Axis, ...] = ()
    tag: tuple[tuple[str, str], ...] = ()

    @property
    def thread_count(self) -> int:
        return self.threads or machine.usable_cores()

    @property
    def solver_is_from_its_variable(self) -> bool:
        text = os.environ.get(SOLVER_VARIABLE, "")
        return bool(text) and self.solver == parse_solvers(text)

    @property
    def shrink_limit_s(self) -> float | None:
        """None without --shrink."""
        limit_s = _SHRINK_LIMIT_S if self.shrink_limit is None else self.shrink_limit or math.inf
        return limit_s if self.shrink else None

    @property
    def device_request(self) -> DeviceRequest:
        return DeviceRequest(self.backend, self.device, self.thread_count, self.clang, self.kernel_dir)


class Option(click.Option):
    """A log or a script may give it only with values that it calls harmless: they load no code, and write no file."""

    def __init__(self, name: str, harmless: bool | Callable[[str], bool] = False, **attributes: Any) -> None:
        super().__init__([name], **attributes)
        self._harmless = harmless

    def is_harmless(self, text: str) -> bool:
        return self._harmless(text) if callable(self._harmless) else self._harmless


_harmless = functools.partial(Option, harmless=True)


class Whole(click.IntRange):
    name = "whole number"


class _Finite(click.FloatRange):
    """From 0 on."""

    def __init__(self, min_open: bool = False) -> None:
        super().__init__(0, min_open=min_open)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{number} is not a finite number.", param, ctx)


class Percent(_Finite):
    """With or without its sign."""

    name = "percentage"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(value.removesuffix("%") if isinstance(value, str) else value, param, ctx)


def _names(read: Callable[[str], tuple[Any, ...]]) -> Callable[..., Any]:
    """The callback of an option that may be repeated, and has commas between its names."""

    def callback(context: click.Context, option: click.Parameter, lists: tuple[str, ...]) -> Any:
        try:
            return read(",".join(lists)) if lists else None
        except ValueError as error:
            raise click.BadParameter(str(error)) from error

    return callback


def _axes(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> tuple[Axis, ...]:
    return tuple(map(read_axis, texts))


def _tags(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    parts = [os.fsencode(text).decode(errors="replace").partition("=") for text in texts]
    for key, equals, value in parts:
        if not (key.strip() and equals):
            raise click.BadParameter(f"it must be KEY=VALUE, such as commit=3f2a1c, not {key + equals + value!r}.")
    return tuple((key.strip(), value) for key, _, value in parts)


def as_path(context: click.Context, option: click.Parameter, value: str | None) -> Path | None:
    if value is not None and (not value or value.startswith("--")):
        raise click.BadParameter(f"it needs a path, not {value!r}.")
    if value is None:
        return None
    return Path(value).absolute() if value != "-" and Path(value) == Path("-") else Path(value)  # ./- is a file


class WithAddedFlags(click.Command):
    """Hands what follows `--` to the command as `added`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:cut])
        ctx.params["added"] = args[cut + 1 :]
        return rest


def _one_solver(text: str) -> SolverSpec:
    first, *others = parse_solvers(text)
    if others or first.scope is Scope.ALL:
        raise UsageError(f"--against takes one solver, and {text} is several")
    return first


def _solver_option(name: str, parse: Callable[[str], object], **attributes: Any) -> Option:
    def is_harmless(text: str) -> bool:
        try:
            return not any(spec.provider.runs_users_code for spec in parse_solvers(text))
        except UsageError:  # its line will be refused
            return True

    def callback(context: click.Context, option: click.Parameter, text: str | None) -> object:
        return None if text is None else parse(text)

    return Option(name, is_harmless, callback=callback, metavar="NAME", **attributes)


CLANG = Option(
    "--clang", envvar=CLANG_VARIABLE, show_envvar=True, metavar="PROGRAM", help="Compile for AMD with this clang."
)
SOLVER = _solver_option(
    "--solver",
    parse_solvers,
    envvar=SOLVER_VARIABLE,
    show_envvar=True,
    help="A solver's name, `all`, FILE.py or FILE.py:FUNCTION for your own, `torch`, `miopen`, `miopen:all` or "
    "`miopen:ID`. Several, joined by commas, are ranked.",
)
DEVICE_OPTIONS = (
    _harmless(
        "--backend",
        type=click.Choice(NAMES, case_sensitive=False),
        envvar=BACKEND_VARIABLE,
        show_envvar=True,
        help="Default: the first that has a device.",
    ),
    _harmless("--device", type=Whole(0), default=0, metavar="N", help="Its number in `mdriver info`."),
    _harmless("--threads", type=Whole(1, 1024), metavar="N", help="Host threads; default: usable cores."),
    Option(
        "--kernel-dir",
        callback=as_path,
        envvar=KERNEL_DIR_VARIABLE,
        show_envvar=True,
        metavar="DIR",
        help="Load what `mdriver compile` built; call no compiler.",
    ),
    CLANG,
)
# These hold for a whole process; a line of a command file cannot set them.
SESSION_OPTIONS = (
    *DEVICE_OPTIONS,
    Option("--driver", metavar="PATH", help="Run through this MIOpenDriver instead, and test MIOpen's kernels."),
    Option("--json", callback=as_path, metavar="FILE", help="Write records as JSON Lines; - for stdout."),
    Option("--dump", callback=as_path, metavar="DIR", help="Write every tensor and the reference to DIR/{pass}.npz."),
    Option("--force", is_flag=True, help="Replace an existing --json or --dump file."),
    Option("--peer-search", is_flag=True, help="On ROCm, let the peer search and write MIOpen's databases."),
    _harmless("--in-process", is_flag=True, help="Start no worker process; for debuggers."),
)
COMMAND_OPTIONS = (
    _harmless("--seed", type=Whole(0, 2**63 - 1), metavar="N", help="Same seed, same data."),
    _harmless(
        "--load",
        multiple=True,
        metavar="[NAME=]FILE",
        help="Take inputs from .npz, .npy or .safetensors, by tensor name, or from the folder of a --dump.",
    ),
    SOLVER,
    _harmless("--variant", metavar="KEY=VALUE,...", help="Run this variant of the solver."),
    _harmless("--list-variants", is_flag=True, help="Time every variant, and list them."),
    _harmless("--rms-limit", type=_Finite(), metavar="X", help="Replace the RMS limit."),
    _harmless(
        "--probes",
        multiple=True,
        callback=_names(probes_named),
        metavar="LIST",
        help=f"Further calls that -V 1 checks: all, which is the default, none, or some of {', '.join(Probe)}.",
    ),
    _harmless(
        "--allow",
        multiple=True,
        callback=_names(allowances_named),
        metavar="LIST",
        help="Arithmetic that is intended, such as narrow-sums. A failure names the allowance that would admit it.",
    ),
    _harmless("--strict", is_flag=True, help="Set aside the allowances that a plan or a library declares."),
    _harmless("--deterministic", is_flag=True, help="Fail if two calls differ in any bit."),
    _solver_option(
        "--against",
        _one_solver,
        help="Also time this solver, by the same method; `mdriver` is the usual choice of ours.",
    ),
    _harmless("--peer", is_flag=True, help="The same as --against torch."),
    _harmless("--floor", is_flag=True, help="Also measure the device's limit for this problem."),
    _harmless("--launch-times", is_flag=True, help="Also time each launch of the plan."),
    _harmless("--cold", is_flag=True, help="Flush the device's cache before each sample."),
    _harmless("--no-hold", is_flag=True, help="Do not hold the stream while timing; for profilers."),
    _harmless(
        "--noise",
        type=Percent(min_open=True),
        metavar="PERCENT",
        help="Warm the clocks, then sample until the median is this certain.",
    ),
    _harmless(
        "--noise-limit",
        type=_Finite(),
        metavar="SECONDS",
        help="The longest that --noise samples for one time. Default: 2.",
    ),
    _harmless(
        "--timeout",
        type=_Finite(),
        metavar="SECONDS",
        help="The longest wait for a kernel or a busy device; 0 for no limit. Default: 30, more for large problems.",
    ),
    _harmless("--shrink", is_flag=True, help="After a failure, find a smallest problem that fails in the same way."),
    _harmless(
        "--shrink-limit",
        type=_Finite(),
        metavar="SECONDS",
        help=f"The longest that --shrink searches for one failure; 0 for no limit. Default: {_SHRINK_LIMIT_S:g}.",
    ),
    Option(
        "--vary",
        multiple=True,
        callback=_axes,
        metavar="NAME=VALUES",
        help="Sweep a flag, or type, layout or batch: n=1,2,4, n=1:64:x2, k=64:256:+64 or H+W=14,28. Repeatable.",
    ),
    _harmless(
        "--tag", multiple=True, callback=_tags, metavar="KEY=VALUE", help="Keep this in each record. Repeatable."
    ),
)
OPTIONS = (*SESSION_OPTIONS, *COMMAND_OPTIONS)
BY_NAME = {option.opts[0]: option for option in OPTIONS}
VALUE_COUNTS = {name: int(not option.is_flag) for name, option in BY_NAME.items()}

_PARSER = click.Command("mdriver", params=list(OPTIONS), add_help_option=False)


def read_options(tokens: Sequence[str], of_batch: Options | None = None) -> Options:
    if of_batch and not tokens:  # as most lines are, and parsing would be half of their cost
        return of_batch
    try:
        context = _PARSER.make_context("mdriver", list(tokens))
    except click.ClickException as error:
        raise UsageError(error.format_message()) from error
    if of_batch is None:
        return Options(**context.params)
    typed = {name for name in context.params if context.get_parameter_source(name) is ParameterSource.COMMANDLINE}
    if misplaced := next((option for option in SESSION_OPTIONS if option.name in typed), None):
        raise UsageError(f"{misplaced.opts[0]} holds for the whole batch: give it to `mdriver batch`, ahead of any --")
    if typed & {"against", "peer"}:  # a line's baseline replaces the batch's, however each is given
        typed |= {"against", "peer"}
    own = {name: context.params[name] for name in typed}
    return replace(of_batch, **own | {name: getattr(of_batch, name) + own[name] for name in typed & {"vary", "tag"}})


def names_a_driver(words: Sequence[str]) -> bool:
    """Its flags are then read in another way."""
    return _is_given("--driver", words)


def names_a_sweep(words: Sequence[str]) -> bool:
    """It then runs as a batch."""
    return _is_given("--vary", words)


def _is_given(option: str, words: Sequence[str]) -> bool:
    return any(word.partition("=")[0] == option for word in words)


def help_text() -> str:
    formatter = click.HelpFormatter(width=120)
    _PARSER.format_options(click.Context(_PARSER), formatter)
    return formatter.getvalue()
