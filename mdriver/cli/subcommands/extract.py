"""mdriver extract"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from mdriver.base.errors import UsageError
from mdriver.base.status import exit_code


@click.command()
@click.argument("logs", nargs=-1, required=True, type=Path, metavar="LOG...")
def command(logs: Sequence[Path]) -> int:
    """List the distinct commands of logs.

    Each is printed as its number of calls, a tab and the command. To get a LOG (- for stdin), run your program with
    MIOPEN_ENABLE_LOGGING_CMD=1 and keep its stderr. A trace of PyTorch's profiler will do too, if it has shapes.
    """
    from mdriver.logs import read_commands
    from mdriver.logs.pytorch import counted_line

    tell = partial(click.echo, err=True)
    lines = read_commands(logs, tell, for_miopen=True)
    click.echo("".join(counted_line(line) for line in lines if not line.fault), nl=False)
    for line in lines:
        if line.fault:
            tell(f"{line.place}: {line.fault.status}: {line.fault}")
    faults = [line.fault for line in lines if line.fault]
    return exit_code(fault.status for fault in faults if isinstance(fault, UsageError) or len(faults) == len(lines))
