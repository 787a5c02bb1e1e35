"""From a command line to jobs, and the lines that several ops share."""
