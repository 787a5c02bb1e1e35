"""mdriver batch"""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from mdriver.base.errors import UsageError, suggest
from mdriver.batch.options import BatchOptions
from mdriver.commands.lib.options import OPTIONS, Options, Whole, WithAddedFlags
from mdriver.core.flags import separate_options
from mdriver.ops import ops_by_base_arg

_AT_ODDS = (
    *(("devices", other) for other in ("device", "scheduler", "in_process")),
    ("scheduler", "in_process"),
    *(("driver", other) for other in ("backend", "kernel_dir", "clang")),
)


def _ops(context: click.Context, option: click.Parameter, values: Sequence[str]) -> list[str]:
    names = [name.strip() for listed in values for name in listed.split(",")]
    for name in names:
        if name not in ops_by_base_arg():
            raise click.BadParameter(f"{name!r} is no op or base argument{suggest(name, ops_by_base_arg())}")
    return names


def _pattern(context: click.Context, option: click.Parameter, value: str | None) -> re.Pattern[str] | None:
    try:
        return None if value is None else re.compile(value)
    except re.error as error:
        raise click.BadParameter(f"{value!r} is no regular expression: {error}") from error


def _shard(context: click.Context, option: click.Parameter, value: str) -> slice:
    found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", value)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise click.BadParameter(f"it must be I/N with I from 1 to N, such as 2/4, not {value!r}")
    return slice(int(found[1]) - 1, None, int(found[2]))


def _devices(context: click.Context, option: click.Parameter, value: str | None) -> list[int] | None:
    if value is None or value == "all":
        return [] if value else None
    if not re.fullmatch(r"[0-9]{1,4}(, ?[0-9]{1,4})*", value):
        raise click.BadParameter(f"it must be all, or numbers joined by commas, such as 0,2, not {value!r}")
    if len(set(indices := list(map(int, value.split(","))))) < len(indices):
        raise click.BadParameter(f"{value} names a device twice, and each has one worker")
    return indices


@click.command(cls=WithAddedFlags, params=list(OPTIONS))
@click.argument("files", nargs=-1, required=True, type=Path, metavar="FILE... [-- FLAGS]")
@click.option("--op", multiple=True, callback=_ops, metavar="NAME,...", help="Only these ops or base arguments.")
@click.option("--match", callback=_pattern, metavar="PATTERN", help="Only commands that hold this regular expression.")
@click.option("--top", type=Whole(1), metavar="N", help="Show only the N costliest passes; all still run.")
@click.option("--allow-unsupported", is_flag=True, help="Skip what is not supported, and exit 3 only if nothing ran.")
@click.option("--resume", is_flag=True, help="Keep what the --json file holds, and run the rest.")
@click.option("--devices", callback=_devices, metavar="all|N,...", help="A worker for each of these devices.")
@click.option("--shard", default="1/1", callback=_shard, metavar="I/N", help="Only part I of N, counted from 1.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, which has one worker for each GPU.")
@click.pass_context
def command(context: click.Context, /, files: Sequence[Path], added: Sequence[str], **options: Any) -> int:
    """Run the commands of logs and files, and rank them by cost.

    A FILE (- for stdin) is a log written under MIOPEN_ENABLE_LOGGING_CMD=1, a shell script, the output of `extract` or
    `uniq -c`, or a command such as `bnorm -n 32 -c 64 -F 1` on each line.
    It may also be what `capture` wrote, or a trace of PyTorch's profiler.
    FLAGS are added to every command, as in `mdriver batch configs/smoke.txt -- -i 15 -V 0`.
    """
    from mdriver.batch.run import run_batch

    return run_batch(files, added, *_options_in(context))


def run_as_sweep(words: Sequence[str]) -> int:
    """An op's command with --vary, which takes a batch's options too."""
    from mdriver.batch.run import run_sweep

    options = [one for one in command.params if isinstance(one, click.Option) and one.name not in ("op", "match")]
    flags, tokens = separate_options(words[1:], {option.opts[0]: int(not option.is_flag) for option in options})
    context = click.Command("mdriver", params=[*options], add_help_option=False).make_context("mdriver", tokens)
    return run_sweep([words[0], *flags], *_options_in(context))


def _options_in(context: click.Context) -> tuple[Options, BatchOptions]:
    options = {"op": (), "match": None, **context.params}
    for pair in _AT_ODDS:
        if all(context.get_parameter_source(name) is ParameterSource.COMMANDLINE for name in pair):
            raise UsageError("--{} does not go with --{}".format(*pair).replace("_", "-"))
    if options["scheduler"] == "":  # as from a variable that is not set
        raise UsageError("--scheduler needs a value")
    common, own = (
        {field.name: options[field.name] for field in dataclasses.fields(kind)} for kind in (Options, BatchOptions)
    )
    return Options(**common), BatchOptions(**own)
