"""mdriver report"""

from collections.abc import Sequence
from pathlib import Path

import click

from mdriver.commands.lib import options
from mdriver.report import formats


@click.command()
@click.argument("results", nargs=-1, required=True, type=Path)
@click.option("-o", "--output", default="-", callback=options.as_path, metavar="FILE", help="Default: stdout.")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(list(formats.BY_NAME), case_sensitive=False),
    metavar="csv|markdown|junit|html",
    help="Default: by the suffix of FILE (.csv, .md, .xml, .html), else markdown.",
)
@click.option("--force", is_flag=True, help="Replace an existing FILE.")
def command(results: Sequence[Path], output: Path, format_name: str | None, force: bool) -> int:
    """Turn result files into CSV, Markdown, JUnit XML or an HTML page.

    RESULTS are files that --json wrote, or - for stdin; several are merged. Failures come first, then the passes that
    cost the most. The exit status is 0 once the report is written, whatever the results say.
    """
    from mdriver.report.contents import read_report
    from mdriver.report.destination import Destination

    destination = Destination(output, force, inputs=results)
    render = formats.renderer(format_name or formats.name_for(output))
    report = read_report(results)
    for note in report.notes:
        click.echo(note, err=True)
    destination.write(render(report).encode())
    return 0
