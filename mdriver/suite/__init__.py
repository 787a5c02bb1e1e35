"""Many problems at once: command files, result files and summaries."""
