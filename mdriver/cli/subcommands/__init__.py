"""Our own subcommands. Each module defines a click `command` and is found by its name."""
