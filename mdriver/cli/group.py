"""The click group: finds subcommands lazily, and turns errors into messages and exit codes."""

import contextlib
import errno
import importlib
import os
import signal

import click

from mdriver import __version__
from mdriver.base.errors import MdriverError, UsageError, explained
from mdriver.base.status import Status
from mdriver.cli import HELP_TOKENS, subcommands
from mdriver.ops import supported_base_args

_COULD_NOT_RUN = Status.CRASHED.exit_code


class _Driver(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return subcommands.NAMES

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name in subcommands.NAMES:
            command: click.Command = importlib.import_module(f"{subcommands.__name__}.{cmd_name}").command
            return command
        return _OpCommand(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Supported Base Arguments (`mdriver bnorm --help` lists an op's flags)"):
            formatter.write_text(", ".join(supported_base_args()))
        super().format_commands(ctx, formatter)


class _OpCommand(click.Command):
    """The original's flags do not follow click's rules, so the words are passed on as they are."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.args = args
        return []

    def invoke(self, ctx: click.Context) -> int:
        from mdriver.cli.op_command import SingleCommand

        return SingleCommand([str(self.name), *ctx.args]).run()


@click.group(
    cls=_Driver,
    invoke_without_command=True,
    subcommand_metavar="BASE_ARG [FLAGS] | COMMAND [ARGS]",
    context_settings={"help_option_names": list(HELP_TOKENS), "max_content_width": 120},
)
@click.version_option(__version__, message="mdriver (version: %(version)s)")
@click.pass_context
def driver(ctx: click.Context) -> None:
    """Verify and time one deep-learning kernel, with MIOpenDriver's flags.

    \b
    For example: mdriver bnorm -n 32 -c 64 -F 1 -V 1 -t 1
    The kernels under test are mdriver's own. To test MIOpen's, add --solver miopen.

    \b
    Exit status: 0 passed, 1 wrong result, 2 bad usage, 3 not supported, 4 could not run.
    """
    if ctx.invoked_subcommand is None:
        click.echo(f"FAILED: Invalid Number of Input Arguments\n{ctx.get_help()}")
        raise UsageError("a base argument is missing, such as bnorm")


def exit_code(words: list[str]) -> int:
    """Not click's own `main`, which exits 1 on Ctrl-C or a closed pipe: here 1 always means a wrong result."""
    try:
        with driver.make_context("mdriver", words) as context:
            return int(driver.invoke(context))
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.NoSuchOption as error:
        place = "an op's flags go after its base argument, or after -- in a batch"
        return _complain(f"{error.format_message().rstrip('.')} ({place})", Status.INVALID.exit_code)
    except click.ClickException as error:
        return _complain(error.format_message(), Status.INVALID.exit_code)
    except MdriverError as error:
        return _complain(str(error), error.status.exit_code)
    except KeyboardInterrupt:
        return _complain("interrupted", 128 + signal.SIGINT)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python tries once more to flush what stdout refused
        cause = "cannot write to stdout, which is closed" if error.errno == errno.EBADF else str(error)
        return _COULD_NOT_RUN if isinstance(error, BrokenPipeError) else _complain(cause, _COULD_NOT_RUN)
    except Exception as error:
        return _complain(str(explained(error)), _COULD_NOT_RUN)


def _complain(message: str, code: int) -> int:
    with contextlib.suppress(OSError):
        click.echo(f"Error: {message}", err=True)
    return code
