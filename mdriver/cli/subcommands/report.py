"""mdriver report"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from mdriver.cli.outputs import output_options
from mdriver.report import formats


@click.command(params=output_options(formats.RESULTS))
@click.argument("results", nargs=-1, required=True, type=Path)
def command(results: Sequence[Path], paths: Sequence[Path], **output: Any) -> int:
    """Turn result files into CSV, Markdown, JUnit XML or an HTML page.

    RESULTS are files that --json wrote, or - for stdin; several are merged. Failures come first, then the passes that
    cost the most. Without options it prints Markdown. The exit status is 0, whatever the results say.
    """
    from mdriver.report.contents import read_report
    from mdriver.report.outputs import Outputs
    from mdriver.results.writing import STDOUT

    outputs = Outputs(formats.RESULTS, paths or [STDOUT], inputs=results, **output)
    report = read_report(results)
    for note in report.notes:
        click.echo(note, err=True)
    outputs.write(report)
    return 0
