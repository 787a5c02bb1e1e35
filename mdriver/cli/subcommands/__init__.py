"""Our own subcommands. Each module defines a click `command` and is found by its name."""

from pathlib import Path

NAMES = sorted(path.stem for path in Path(__file__).parent.glob("[!_]*.py"))
