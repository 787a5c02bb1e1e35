"""mdriver batch"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from mdriver.commands.options import OPTIONS, WithAddedFlags
from mdriver.errors import EXIT_CODES, MdriverError, exit_code


@click.command(cls=WithAddedFlags, params=list(OPTIONS))
@click.argument("files", nargs=-1, required=True, type=Path, metavar="FILE... [-- FLAGS]")
def command(files: Sequence[Path], added: Sequence[str], **options: Any) -> int:
    """Run files of commands.

    Each line of a FILE (- for stdin) is a command, such as `bnorm -n 32 -c 64 -F 1`; # starts a comment.
    FLAGS are added to every line, as in `mdriver batch configs/smoke.txt -- -i 15 -V 0`.
    """
    from mdriver.commands.text import device_line, status_word
    from mdriver.suite.batch import read_entries, run_entries
    from mdriver.suite.command_file import STDIN, read_command_file
    from mdriver.suite.results.writing import STDOUT
    from mdriver.suite.session import open_session
    from mdriver.suite.summary import Summary

    entries = read_entries([line for file in files for line in read_command_file(file)], options, added)
    summary = None if options["json"] == STDOUT else Summary()
    statuses = set()
    requests = [request for _, request in entries if not isinstance(request, MdriverError)]
    with open_session(options, requests, [Path("/dev/stdin") if file == STDIN else file for file in files]) as session:
        for record in run_entries(session, entries):
            statuses.add(record.status)
            if summary:
                summary.add(record)
            if record.status in EXIT_CODES:
                again = f"\n  reproduce: {record.reproduce}" if record.reproduce else ""
                click.echo(f"{record.source}: {status_word(record)}: {record.message}{again}", err=True)
    if summary:
        headings = dict.fromkeys(device_line(record) for record in summary.records if record.kernels)
        notes = (f"{record.source}: {note}" for record in summary.records for note in record.notes)
        for line in (*headings, *notes):
            click.echo(line)
        summary.print()
    return exit_code(statuses)
