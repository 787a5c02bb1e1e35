"""mdriver compare"""

import gc
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from mdriver.base.status import Status
from mdriver.cli.outputs import output_options
from mdriver.commands.lib.options import Percent
from mdriver.report import formats


@click.command(params=output_options(formats.COMPARISON))
@click.argument("old", nargs=-1, required=True, type=Path)
@click.argument("new", type=Path)
@click.option("--threshold", type=Percent(), default=5, metavar="PERCENT", help="The least change that counts; 5.")
@click.option("--allow-missing", is_flag=True, help="Pass though NEW lacks rows of OLD.")
@click.option("--allow-no-match", is_flag=True, help="Pass though no times could be compared.")
@click.option("--allow-unclear", is_flag=True, help="Pass though most rows are unclear.")
@click.option("--allow-unverified", is_flag=True, help="Pass though NEW did not verify what OLD did.")
@click.option("--allow-other-device", is_flag=True, help="Pass though the devices differ.")
@click.option("--allow-other-timing", is_flag=True, help="Pass though the timing methods differ.")
def command(
    old: Sequence[Path],
    new: Path,
    threshold: float,
    paths: Sequence[Path],
    format_name: str | None,
    force: bool,
    **allow: bool,
) -> int:
    """Check a run against a baseline, knowing noise from change.

    OLD and NEW are result files, as --json writes them. Several OLD ones may be shards or earlier runs. Each pass is
    called faster, slower, same or unclear, from its samples. It exits 1 on a slowdown or a result that no longer
    passes, and when the comparison itself is in doubt.
    """
    from mdriver.report.outputs import Outputs
    from mdriver.results.comparison import read_comparison
    from mdriver.results.comparison_table import print_comparison

    gc.disable()  # all that is made here is needed until the exit
    outputs = Outputs(formats.COMPARISON, paths, format_name, force, inputs=[*old, new])
    allowed = {name.removeprefix("allow_").replace("_", "-") for name, is_given in allow.items() if is_given}
    comparison = read_comparison(old, new, threshold / 100, allowed, partial(click.echo, err=True))
    outputs.write(comparison)
    if not outputs.take_stdout:
        print_comparison(comparison)
    for objection in comparison.objections:
        click.echo(objection, err=outputs.take_stdout)
    return 0 if comparison.passes else Status.FAILED.exit_code
