"""mdriver compare"""

import gc
from pathlib import Path

import click

from mdriver.base.status import Status
from mdriver.commands.lib.options import Percent


@click.command()
@click.argument("old", type=Path)
@click.argument("new", type=Path)
@click.option("--threshold", type=Percent(), default=5, metavar="PERCENT", help="The least change that counts; 5.")
@click.option("--allow-missing", is_flag=True, help="Pass though NEW lacks rows of OLD.")
@click.option("--allow-no-match", is_flag=True, help="Pass though no times could be compared.")
@click.option("--allow-unclear", is_flag=True, help="Pass though most rows are unclear.")
@click.option("--allow-unverified", is_flag=True, help="Pass though NEW did not verify what OLD did.")
@click.option("--allow-other-device", is_flag=True, help="Pass though the devices differ.")
@click.option("--allow-other-timing", is_flag=True, help="Pass though the timing methods differ.")
def command(old: Path, new: Path, threshold: float, **allowed: bool) -> int:
    """Check a run against a baseline, knowing noise from change.

    OLD and NEW are result files, as --json writes them. Each pass is called faster, slower, same or unclear, from its
    samples. It exits 1 on a slowdown or a result that no longer passes, and when the comparison itself is in doubt.
    """
    from mdriver.results.comparison import Comparison
    from mdriver.results.comparison_table import print_comparison
    from mdriver.results.reading import read_results

    gc.disable()  # all that is made here is needed until the exit
    baseline, run = read_results(old), read_results(new)
    for note in (*baseline.notes, *run.notes):
        click.echo(note, err=True)
    comparison = Comparison(baseline.records, run.records, threshold / 100, bool(run.torn))
    print_comparison(comparison)
    code = 0
    for text, option in comparison.objections():
        if option and allowed[f"allow_{option.replace('-', '_')}"]:
            click.echo(f"allowed: {text}")
        else:
            click.echo(f"FAILED: {text}" + (f" (--allow-{option} lets that pass)" if option else ""))
            code = Status.FAILED.exit_code
    return code
