"""The command line's entry. It imports little, so that an op's worker loads while the rest of the command does."""

import contextlib
import gc
import os
import sys
from typing import NoReturn

from mdriver.cli import subcommands
from mdriver.session import spawning

HELP_TOKENS = ("-h", "--help", "-?")


def main() -> NoReturn:
    _occupy_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    words = sys.argv[1:]
    with spawning.spawned_ahead() if _needs_a_worker(words) else contextlib.nullcontext():
        from mdriver.cli.group import exit_code

        code = exit_code(words)
    gc.freeze()  # most of the exit would be a pointless collection
    sys.exit(code)


def _occupy_closed_streams() -> None:
    """Or the next file or socket would take such a one's number. Reading stdin and writing stdout still fail."""
    for name, flags, mode in (("stdin", os.O_WRONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_WRONLY, "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), mode))


def _needs_a_worker(words: list[str]) -> bool:
    names_an_op = bool(words) and not words[0].startswith("-") and words[0] not in subcommands.NAMES
    return names_an_op and {"--in-process", "--driver", "--vary", *HELP_TOKENS}.isdisjoint(words)
