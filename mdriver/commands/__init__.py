"""One module per op, binding its parts into an `Op`, and what all ops share on the command line."""
