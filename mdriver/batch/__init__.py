"""Many commands: which of them run, on what, and the table at the end."""
