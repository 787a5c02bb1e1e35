"""For each op, a module that defines `COMMAND`: what its own flags do, and the original's lines for it."""
