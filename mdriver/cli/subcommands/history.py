"""mdriver history"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from mdriver.cli.outputs import output_options
from mdriver.commands.lib.options import Percent
from mdriver.report import formats


@click.command(params=output_options(formats.HISTORY))
@click.argument("files", nargs=-1, required=True, type=Path, metavar="FILE...")
@click.option("--threshold", type=Percent(), default=4, metavar="PERCENT", help="The least change that counts; 4.")
def command(files: Sequence[Path], threshold: float, **output: Any) -> int:
    """Name the run in which each problem slowed down or broke.

    Each FILE is one run, as --json wrote it, and their order does not matter. A step in time comes with its size and
    with what else changed in that run. Slow drifts are found too. The exit status is 0, whatever the history says.
    """
    from mdriver.report.outputs import Outputs
    from mdriver.results.history.table import print_history
    from mdriver.results.history.trends import History

    outputs = Outputs(formats.HISTORY, inputs=files, **output)
    history = History(files, threshold / 100, partial(click.echo, err=True))
    outputs.write(history)
    if not outputs.take_stdout:
        print_history(history)
    return 0
