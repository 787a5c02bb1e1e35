"""mdriver capture"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from mdriver.base.errors import RunError, UsageError
from mdriver.commands.lib.options import as_path


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("program", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- PROGRAM [ARGS]...")
@click.option("-o", "--output", required=True, callback=as_path, metavar="FILE", help="Write the commands here.")
@click.option("--force", is_flag=True, help="Replace an existing FILE.")
def command(program: Sequence[str], output: Path, force: bool) -> int:
    """Write the commands of a PyTorch program's layers.

    \b
    For example: mdriver capture -o model.txt -- python train.py
    and then:    mdriver batch model.txt

    The program runs unedited, on any device, and its output and exit status pass through. One step is enough, and
    Ctrl-C keeps what has run so far.
    """
    from mdriver.capture.commands import Commands
    from mdriver.capture.program import record
    from mdriver.logs.pytorch import counted_line, lines_of
    from mdriver.report.destination import Destination
    from mdriver.results.figures import counted

    tell = partial(click.echo, err=True)
    destination = Destination(output, force, inputs=[Path(word) for word in program])
    if destination.is_stdout:
        raise UsageError("-o: stdout is the program's; name a file")
    recording = record(program)
    commands = Commands(recording.calls)
    lines, left_out = lines_of(commands, str(output)), list(commands.unexpressed())
    if lines:
        listing = "".join([*map(counted_line, lines), *(f"# {text}\n" for text in left_out)])
        try:
            destination.write(listing.encode())
        except RunError:
            tell(listing)  # the program may have run for hours
            raise
        tell(f"mdriver: wrote {counted(len(lines), 'command', 'commands')} to {output}")
    elif recording.saw_pytorch:
        tell(f"mdriver: {output} is not written, as the program called no operator that has a command")
    else:
        cause = "no Python in it imported PyTorch, or that Python ignored PYTHONPATH, as with -E, -I or -S"
        tell(f"mdriver: {output} is not written, as the program recorded nothing: {cause}")
    for text in left_out if recording.calls else ():
        tell(text)
    return recording.status
