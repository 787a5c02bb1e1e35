"""The options of the subcommands that write reports."""

from pathlib import Path

import click

from mdriver.commands.lib.options import as_path
from mdriver.report.formats import Formats


def output_options(formats: Formats) -> list[click.Parameter]:
    def as_paths(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[Path | None]:
        return [as_path(context, option, value) for value in values]

    return [
        click.Option(
            ["-o", "--output", "paths"],
            multiple=True,
            callback=as_paths,
            metavar="FILE",
            help=f"Write this file, in the format that its suffix names ({formats.suffixes}). Repeatable.",
        ),
        click.Option(
            ["--format", "format_name"],
            type=click.Choice(formats.spellings, case_sensitive=False),
            metavar="|".join(formats.names),
            help="The format of FILE, or without -o that of stdout.",
        ),
        click.Option(["--force"], is_flag=True, help="Replace an existing FILE."),
    ]
